/* `muster agent` is the worker that `muster run -S` starts on each SSH host. */
#include "launch/agent.h"
#include "base/console.h"
#include "base/units.h"
#include "cli/command.h"
#include "core/event.h"

#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster agent [OPTION]...",
    .description = "A worker that talks over its standard input and output, and ends with them. "
                   "`muster run -S` starts it on each host.",
    .epilogue = "Example: muster run -S host1,host2 hostname ::: 1 2"};

int command_agent(size_t count, char *const *argv)
{
    struct node_host_options options = {0};
    const char *id_text = "2";
    struct flags flags = {
        "agent", .help = &help,
        .list = (const struct flag[]){
            {"--id", "N", "its number in the run, from 2 (the default)", .value = &id_text},
            NODE_HOST_FLAGS(&options),
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        uint64_t id = 0;
        struct error error;
        const bool valid =
            (units_count(id_text, UINT32_MAX, &id, &error) && id > COORDINATOR_NODE) ||
            fail(&error, "--id %s: use a number from 2", id_text);
        flags.status =
            valid ? agent_run(&options, id, STDIN_FILENO, STDOUT_FILENO) : console_fail(&error);
    }
    words_free(&options.have);
    return flags.status;
}
