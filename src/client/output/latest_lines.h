/* Shows only each task's latest line, for --latest-line. On a terminal each task has a row, which
 * is redrawn in place. Anywhere else, a task's last line is written once, when it ends. */
#pragma once

#include "client/output/record.h"

struct latest_lines;

struct latest_lines *latest_lines_new(void);
/* Whether the rows take standard error too, as they do when it is a terminal as well. */
bool latest_lines_take_errors(const struct latest_lines *lines);
/* Takes more of a task's output, and appends what standard output is to get for it. */
bool latest_lines_update(struct latest_lines *lines, const struct record *record, bool has_ended,
                         struct buffer *text, struct error *error);
/* Makes way for a message on the terminal, until the next update. lines may be NULL. */
void latest_lines_erase(struct latest_lines *lines);
void latest_lines_free(struct latest_lines *lines);
