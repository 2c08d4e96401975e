/* muster sim: the simulator is a program of its own, so that `muster` stays small. */
#include "base/words.h"
#include "cli/command.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

int command_sim(size_t count, char *const *argv)
{
    struct error error;
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        error_format_errno(&error, "cannot tell where this program is");
        return command_fail(&error);
    }
    struct words words = {0};
    words_adopt(&words, alloc_format("%s/muster-sim", dirname(self)));
    for (size_t i = 0; i < count; i++)
        words_add(&words, argv[i]);
    execv(words.items[0], words.items);
    error_format_errno(&error, "cannot run %s", words.items[0]);
    words_free(&words);
    free(self);
    return command_fail(&error);
}
