/* Writes to the standard streams, for the commands and libmuster. Results go to standard output
 * unchanged. Messages go to standard error, a line in one write, with control characters spelled
 * out so that none can steer a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

enum { CONSOLE_FAILED = 255 };

/* Writes "muster: ", the message and a newline to standard error. */
void console_say(const char *format, ...) PRINTF_LIKE(1);
void console_say_each(const struct words *lines);
/* Writes and frees text. Returns the exit status. */
int console_print(struct buffer *text);
int console_print_format(const char *format, ...) PRINTF_LIKE(1);
/* Says the error, and returns CONSOLE_FAILED. */
int console_fail(const struct error *error);
