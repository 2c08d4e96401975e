/* Takes the place of coordinators_command.c in a build without libraft. */
#include "sim/commands/command.h"

int sim_command_coordinators(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct error error;
    error_format(&error, "sim coordinators is built only where libraft 0.15 or later is installed");
    return sim_command_fail(&error);
}
