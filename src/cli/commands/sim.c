/* `muster sim` starts the simulator, which is a separate program so that `muster` stays small. */
#include "base/console.h"
#include "base/sibling.h"
#include "cli/command.h"

int command_sim(size_t count, char *const *argv)
{
    struct error error;
    sibling_exec("muster-sim", count, argv, &error);
    return console_fail(&error);
}
