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
/* The caller frees the rows of each. */
void panes_draw(struct screen *screen, const json_t *live_view, struct pane panes[PANE_COUNT]);
