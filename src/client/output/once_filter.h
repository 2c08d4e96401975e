/* Makes one stream out of the standard output of a task's attempts, for `muster exec`, which has
 * printed some of an attempt by the time that its worker is lost. What a later attempt repeats is
 * dropped. If it prints anything else there, no continuation would be right, and the filter fails.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct once_filter;

struct once_filter *once_filter_new(void);
/* The bytes that follow are an attempt's first. Returns whether an earlier attempt has begun. */
bool once_filter_begin(struct once_filter *filter);
/* Sets *repeated_bytes to how many of these, from the first on, are out already. */
bool once_filter_take(struct once_filter *filter, const char *bytes, size_t size,
                      size_t *repeated_bytes, struct error *error);
/* After the last bytes of the last attempt. */
bool once_filter_end(const struct once_filter *filter, struct error *error);
/* Takes NULL. */
void once_filter_free(struct once_filter *filter);
