#include "base/sibling.h"

#include "base/words.h"
#include "host/kernel/descriptor.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

char *sibling_path(const char *name, struct error *error)
{
    char *self = realpath(OWN_PROGRAM, NULL);
    if (!self) {
        error_format_errno(error, "cannot tell where this program is");
        return NULL;
    }
    char *path = alloc_format("%s/%s", dirname(self), name);
    free(self);
    return path;
}

void sibling_exec(const char *name, size_t count, char *const *argv, struct error *error)
{
    char *path = sibling_path(name, error);
    if (!path)
        return;
    struct words words = {0};
    words_adopt(&words, path);
    for (size_t i = 0; i < count; i++)
        words_add(&words, argv[i]);
    execv(path, words.items);
    error_format_errno(error, "cannot run %s", path);
    words_free(&words);
}
