/* The quoting of CSV and TSV cells, which --results and `muster report` share. A cell may be
 * written in pieces, since one can hold gigabytes: ask whether any piece needs quotes, and if so
 * write a quote before the first piece and after the last. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Whether the bytes hold the separator, a quote, a NUL or white space. */
bool csv_needs_quotes(const char *bytes, size_t size, char separator);
/* Appends the bytes, with each quote doubled. */
void csv_add_escaped(struct buffer *row, const char *bytes, size_t size);
