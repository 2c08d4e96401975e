/* Allocation for every layer. No function here returns NULL: sizes are bounded where input
 * enters the program, so when memory does run out, the program says so and aborts. The caller
 * releases the memory with free(). */
#pragma once

#include <stdarg.h>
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
NEVER_NULL char *alloc_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

/* For memory that a library allocates: returns it, or calls alloc_failed() if it is NULL. */
NEVER_NULL void *alloc_check(void *memory);
/* Says "muster: out of memory" on standard error, and aborts. */
_Noreturn void alloc_failed(void);
