/* A function that can fail returns false or NULL, and leaves a sentence for the user here. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>

struct error {
    char text[1024]; /* lower case, with no program name and no full stop */
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Appends ": " and the meaning of errno, which it preserves. */
void error_format_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The analyser does not follow variadic calls, so the constant result comes from here. */
static inline bool error_result(void)
{
    return false;
}

/* Both are false, for `return fail(error, ...)`. */
#define fail(...) (error_format(__VA_ARGS__), error_result())
#define fail_errno(...) (error_format_errno(__VA_ARGS__), error_result())
