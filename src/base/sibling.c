#include "base/sibling.h"

#include "base/words.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

void sibling_exec(const char *name, size_t count, char *const *argv, struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        error_format_errno(error, "cannot tell where this program is");
        return;
    }
    struct words words = {0};
    words_adopt(&words, alloc_format("%s/%s", dirname(self), name));
    for (size_t i = 0; i < count; i++)
        words_add(&words, argv[i]);
    execv(words.items[0], words.items);
    error_format_errno(error, "cannot run %s", words.items[0]);
    words_free(&words);
    free(self);
}
