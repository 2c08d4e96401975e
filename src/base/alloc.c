#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void alloc_failed(void)
{
    static const char message[] = "muster: out of memory\n";
    /* Not through stdio, which may allocate. */
    const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    abort();
}

void *alloc_check(void *memory)
{
    if (!memory)
        alloc_failed();
    return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return alloc_check(calloc(count ? count : 1, size));
}

void *alloc_resize(void *memory, size_t count, size_t size)
{
    return alloc_check(reallocarray(memory, count ? count : 1, size));
}

char *alloc_bytes(const void *bytes, size_t size)
{
    char *copy = alloc_check(malloc(size + 1));
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *alloc_string(const char *text)
{
    return alloc_check(strdup(text));
}

char *alloc_vformat(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        alloc_failed();
    return text;
}

char *alloc_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    return text;
}
