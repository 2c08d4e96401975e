/* Fits the panes of `muster top` into the height of the terminal. It does no I/O. */
#pragma once

#include "cli/top/panes.h"

/* Rows go round, twice to the pane in focus, until each has all that it needs. */
void layout_share_rows(const struct pane *panes, size_t room, size_t *heights);
/* Adds a blank row, and then that many of the pane's, scrolled so that its chosen item shows. */
void layout_add_pane(struct screen *screen, const struct pane *pane, size_t height,
                     size_t *scrolled, struct words *rows);
