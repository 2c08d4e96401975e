/* Lays out a page of tasks (view/listing.h), or one task (view/task_view.h), as rows of text for
 * `muster top`. It does no I/O. Either may be NULL while it has yet to be read. */
#pragma once

#include "cli/top/panes.h"

void task_panes_draw_list(struct screen *screen, const json_t *tasks, struct pane *pane);
/* The pane gets at most that height, with the output up to *rows_back from its end, which this
 * bounds. */
void task_panes_draw_task(struct screen *screen, const json_t *task, size_t height,
                          size_t *rows_back, struct pane *pane);
