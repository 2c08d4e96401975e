#include "cli/top/layout.h"

#include <sys/param.h>

void layout_share_rows(const struct pane *panes, size_t room, size_t *heights)
{
    for (size_t before = 0; room && room != before;) {
        before = room;
        for (size_t i = 0; i < PANE_COUNT; i++)
            for (int turns = 1 + panes[i].focused; turns; turns--)
                if (room && heights[i] < panes[i].rows.count)
                    heights[i]++, room--;
    }
}

void layout_add_pane(struct screen *screen, const struct pane *pane, size_t height,
                     size_t *scrolled, struct words *rows)
{
    if (!height)
        return;
    const size_t count = pane->rows.count - 1;
    const bool cut = height <= count && height > 2;
    const size_t shown = height - 1 - cut;
    if (pane->chosen_rows) {
        const size_t end = pane->chosen_row - 1 + pane->chosen_rows;
        *scrolled = MIN(MAX(*scrolled, end - MIN(end, shown)), pane->chosen_row - 1);
    }
    *scrolled = MIN(*scrolled, count - shown);
    words_add(rows, "");
    words_add(rows, pane->rows.items[0]);
    for (size_t i = 1; i <= shown; i++)
        words_add(rows, pane->rows.items[*scrolled + i]);
    if (cut) {
        screen_print(screen, STYLE_DIM, "  (rows %zu to %zu of %zu)", *scrolled + 1,
                     *scrolled + shown, count);
        screen_end_row(screen, rows);
    }
}
