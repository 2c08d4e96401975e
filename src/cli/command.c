#include "cli/command.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void command_say(const char *format, ...)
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

int command_print(struct buffer *text)
{
    struct error error;
    const bool written = file_write_all(STDOUT_FILENO, text->data, text->size) ||
                         fail_errno(&error, "cannot write to standard output");
    if (!written)
        command_say("%s", error.text);
    buffer_free(text);
    return written ? 0 : COMMAND_FAILED;
}

int command_fail(const struct error *error)
{
    command_say("%s", error->text);
    return COMMAND_FAILED;
}
