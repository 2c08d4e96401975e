#include "base/console.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void console_say(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    buffer_add_text(&line, "muster: ");
    text_add_printable(&line, text, SIZE_MAX);
    buffer_add_byte(&line, '\n');
    file_write_all(STDERR_FILENO, line.data, line.size);
    buffer_free(&line);
}

void console_say_each(const struct words *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        console_say("%s", lines->items[i]);
}

int console_print(struct buffer *text)
{
    struct error error;
    const bool written = file_write_all(STDOUT_FILENO, text->data, text->size) ||
                         fail_errno(&error, "cannot write to standard output");
    buffer_free(text);
    return written ? 0 : console_fail(&error);
}

int console_print_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        alloc_failed();
    return console_print(&(struct buffer){text, (size_t)size, (size_t)size + 1});
}

int console_fail(const struct error *error)
{
    console_say("%s", error->text);
    return CONSOLE_FAILED;
}
