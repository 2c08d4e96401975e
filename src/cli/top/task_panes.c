#include "cli/top/task_panes.h"

#include "view/sanitize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { NODE_COLUMNS = 16, WIDE_COLUMNS = 110, SHOWN_ATTEMPTS = 3 };

static void draw_heading(struct screen *screen, const char *last, struct pane *pane)
{
    screen_print(screen, STYLE_BOLD, "  %7s %-9s %-*s %8s %3s %7s ", "TASK", "STATE", NODE_COLUMNS,
                 "NODE", "TIME", "TRY", "EXIT");
    if (screen->columns >= WIDE_COLUMNS)
        screen_print(screen, STYLE_BOLD, "%8s %8s ", "CPU", "MEMORY");
    screen_print(screen, STYLE_BOLD, " %s", last);
    screen_end_row(screen, &pane->rows);
}

static void draw_attempt(struct screen *screen, const json_t *attempt, bool with_args,
                         struct pane *pane)
{
    const char *state = sanitize_text_at(attempt, "state");
    char *node = sanitize_shorten(sanitize_text_at(attempt, "node"), NODE_COLUMNS);
    screen_print(screen, STYLE_BOLD, "%7" PRIu64 " ", sanitize_count_at(attempt, "seq"));
    screen_cell(screen, panes_style_of(state), state, 10);
    screen_cell(screen, STYLE_PLAIN, node, NODE_COLUMNS);
    free(node);
    screen_print(screen, STYLE_PLAIN, " %8s %3" PRIu64 " %7s ", sanitize_text_at(attempt, "time"),
                 sanitize_count_at(attempt, "attempts"), sanitize_text_at(attempt, "exit"));
    if (screen->columns >= WIDE_COLUMNS)
        screen_print(screen, STYLE_PLAIN, "%8s %8s ", sanitize_text_at(attempt, "cpu"),
                     sanitize_text_at(attempt, "memory"));
    if (with_args)
        screen_print(screen, STYLE_PLAIN, " %s ", sanitize_text_at(attempt, "args"));
    screen_print(screen, STYLE_RED, " %s", sanitize_text_at(attempt, "why"));
    screen_end_row(screen, &pane->rows);
}

void task_panes_draw_list(struct screen *screen, const json_t *tasks, struct pane *pane)
{
    draw_heading(screen, "ARGS", pane);
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        panes_begin_item(screen, pane, i);
        draw_attempt(screen, json_array_get(tasks, i), true, pane);
    }
    if (tasks && !json_array_size(tasks)) {
        screen_print(screen, STYLE_DIM, "  no task matches");
        screen_end_row(screen, &pane->rows);
    }
}

/* Long lines wrap, since the end of one often has the error. */
static void add_lines(struct screen *screen, const char *text, struct words *lines)
{
    while (*text) {
        size_t size = 0;
        for (size_t used = 0;
             text[size] && text[size] != '\n' && (!size || used < screen->columns);) {
            const size_t start = size++;
            while ((text[size] & 0xc0) == 0x80)
                size++;
            used += size - start > 2 ? 2 : 1; /* such a character may be wide */
            used += size - start > 2 && used + 1 == screen->columns;
        }
        screen_print(screen, STYLE_PLAIN, "%.*s", (int)size, text);
        screen_end_row(screen, lines);
        text += size + (text[size] == '\n');
    }
}

/* The two outputs share the room, and one that needs less leaves the rest to the other. */
static void draw_outputs(struct screen *screen, const json_t *output, size_t room,
                         size_t *rows_back, struct pane *pane)
{
    static const char *const names[] = {"stdout", "stderr"};
    struct words lines[2] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_lines(screen, sanitize_text_at(output, names[i]), &lines[i]);
        room -= room && lines[i].count;
    }
    const size_t out_rows = MIN(lines[0].count, room - MIN(lines[1].count, room / 2));
    const size_t shown[] = {out_rows, MIN(lines[1].count, room - out_rows)};
    *rows_back = MIN(*rows_back, MAX(lines[0].count - shown[0], lines[1].count - shown[1]));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const size_t above = lines[i].count - shown[i], first = above - MIN(above, *rows_back);
        if (lines[i].count) {
            screen_print(
                screen, STYLE_CYAN, "--- %s%s%s", names[i],
                json_is_true(json_object_get(output, "cut")) ? "; `muster output` prints all" : "",
                *rows_back ? "; scroll to the end to follow" : "");
            screen_end_row(screen, &pane->rows);
        }
        for (size_t k = 0; k < shown[i]; k++)
            words_add(&pane->rows, lines[i].items[first + k]);
        words_free(&lines[i]);
    }
}

void task_panes_draw_task(struct screen *screen, const json_t *task, size_t height,
                          size_t *rows_back, struct pane *pane)
{
    draw_heading(screen, "ERROR", pane);
    if (!task)
        return;
    const json_t *earlier = json_object_get(task, "earlier");
    const size_t count = json_array_size(earlier);
    for (size_t i = count - MIN(count, SHOWN_ATTEMPTS); i <= count; i++) {
        screen_cell(screen, STYLE_PLAIN, "", 2);
        draw_attempt(screen, i < count ? json_array_get(earlier, i) : task, false, pane);
    }
    if (*sanitize_text_at(task, "output_trouble")) {
        screen_print(screen, STYLE_YELLOW, "%s", sanitize_text_at(task, "output_trouble"));
        screen_end_row(screen, &pane->rows);
    }
    draw_outputs(screen, json_object_get(task, "output"), height - MIN(height, pane->rows.count),
                 rows_back, pane);
}
