#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void set(struct error *error, enum error_code code,
                                                      const char *format, va_list arguments)
{
    /* Through a copy, so that the old text may be one of the arguments. */
    struct error fresh;
    fresh.code = code;
    fresh.keys = NULL;
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    *error = fresh;
}

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, code, format, arguments);
    va_end(arguments);
}

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_GENERAL, format, arguments);
    va_end(arguments);
}

void error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *keys = error->keys;
    set(error, error->code, format, arguments);
    error->keys = keys;
    va_end(arguments);
}

void error_format_errno(struct error *error, const char *format, ...)
{
    const int code = errno;
    char subject[sizeof error->text - 128]; /* leaves room for the cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    error_set(error, ERROR_SYSTEM, "%s: %s", subject, strerror(code));
    errno = code;
}
