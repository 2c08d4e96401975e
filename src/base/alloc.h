/* Allocation that cannot fail: every size is bounded, so running out of memory aborts. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *alloc_zeroed(size_t count, size_t size);
NEVER_NULL void *alloc_resize(void *memory, size_t count, size_t size);
/* The copy ends with a NUL that size does not count. */
NEVER_NULL char *alloc_bytes(const void *bytes, size_t size);
NEVER_NULL char *alloc_string(const char *text);
NEVER_NULL char *alloc_format(const char *format, ...) PRINTF_LIKE(1);
