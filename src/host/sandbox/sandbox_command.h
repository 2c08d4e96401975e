/* Writes the command line by which bubblewrap makes a sandbox and starts its init. */
#pragma once

#include "base/words.h"
#include "wire/guardian.pb-c.h"

/* What one sandbox has of its own. */
struct sandbox_command {
    const Wire__Sandbox *spec;
    const char *tmp;       /* on the machine, for SANDBOX_TMP */
    const char *home;      /* for SANDBOX_HOME */
    const char *directory; /* for SANDBOX_DIRECTORY */
    bool directory_is_writable;
    const char *staging; /* for its own parent, or NULL */
    int socket;
    int environment; /* or -1 */
    int filter;
};

void sandbox_command_write(const struct sandbox_command *command, struct words *argv);
