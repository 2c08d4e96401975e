/* Finds what a failed task has said last, and the form of that by which failures are grouped. */
#pragma once

#include "wire/args.h"
#include "wire/task.pb-c.h"

enum { ERROR_LINE_MAX_BYTES = 300 };

/* Appends the last line that a terminal would not show as blank, without escape sequences. */
void error_line_find(ProtobufCBinaryData output, struct buffer *line);
/* Appends the line with a mark in place of each number, path, quoted text and value of the task,
 * so that tasks which went wrong in the same way give the same. */
void error_line_mask(const char *line, struct args args, struct buffer *masked);
