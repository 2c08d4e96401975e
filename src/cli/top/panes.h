/* Lays out a live view (view/live_view.h) as the rows of text that `muster top` shows. It does
 * no I/O. */
#pragma once

#include "cli/top/screen.h"

#include <jansson.h>

enum pane_kind { PANE_JOBS, PANE_NODES, PANE_DETAIL, PANE_COUNT };

struct pane {
    size_t chosen;     /* in: the index of a job or a node */
    bool focused;      /* in */
    struct words rows; /* the first is its heading */
    size_t chosen_row;
    size_t chosen_rows;
};

void panes_draw_summary(struct screen *screen, const json_t *live_view, struct words *rows);
/* The jobs are those of the live view, or a page of all. The caller frees the rows of each pane. */
void panes_draw(struct screen *screen, const json_t *live_view, const json_t *jobs,
                struct pane panes[PANE_COUNT]);
/* Begins the row of an item, with the cursor if it is the chosen one. */
void panes_begin_item(struct screen *screen, struct pane *pane, size_t index);
const char *panes_style_of(const char *state);
