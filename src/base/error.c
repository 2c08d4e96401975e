#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    /* Through a copy, so that the old text may be one of the arguments. */
    struct error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_format_errno(struct error *error, const char *format, ...)
{
    const int code = errno;
    char subject[sizeof error->text - 128]; /* leaves room for the cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    error_format(error, "%s: %s", subject, strerror(code));
    errno = code;
}
