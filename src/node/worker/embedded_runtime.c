#include "node/worker/embedded_runtime.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

EMBED(embedded_runtime_header, "include/muster/function.h");
EMBED(embedded_runtime_code, "src/host/function/runtime.c");

void embedded_runtime_add_text(struct buffer *text)
{
    buffer_add_text(text, embedded_runtime_header);
    buffer_add_text(text, embedded_runtime_code);
}

void embedded_runtime_add_words(const char *directory, struct words *command)
{
    words_adopt(command, alloc_format("-I%s/kit", directory));
    char *code = alloc_format("%s/kit/muster/function.c", directory);
    words_adopt(command, code);
    /* It goes before the program's own source, since only the last one's headers are listed. */
    size_t place = 1;
    while (command->items[place] != code && !text_begins(command->items[place], "./"))
        place++;
    memmove(&command->items[place + 1], &command->items[place],
            (command->count - place - 1) * sizeof *command->items);
    command->items[place] = code;
}

static bool write_file(const char *directory, const char *name, const char *text,
                       struct error *error)
{
    char *path = alloc_format("%s/kit/muster/%s", directory, name);
    char *parent = file_parent(path);
    const bool written = (file_make_directories(parent, 0700) &&
                          file_create(path, O_EXCL, 0600, text, strlen(text))) ||
                         fail_errno(error, "cannot write %s", path);
    free(parent);
    free(path);
    return written;
}

bool embedded_runtime_write(const char *directory, struct error *error)
{
    return write_file(directory, "function.h", embedded_runtime_header, error) &&
           write_file(directory, "function.c", embedded_runtime_code, error);
}
