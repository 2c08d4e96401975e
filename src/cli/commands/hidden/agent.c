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

/* As typed. */
struct agent_options {
    const char *id, *io, *memory;
    bool counts_cores, counts_sockets;
};

static bool read_options(const struct agent_options *typed, uint64_t *id,
                         struct node_host_options *options, struct error *error)
{
    if (!units_count(typed->id, UINT32_MAX, id, error) || *id <= COORDINATOR_NODE)
        return fail(error, "--id %s: use a number from 2", typed->id);
    uint64_t percent = 0;
    if (!units_count(typed->io, UINT32_MAX, &percent, error))
        return fail(error, "--io %s: use a percentage", typed->io);
    options->pressure.io_percent = (uint32_t)percent;
    options->cpu_unit = typed->counts_sockets ? MACHINE_SOCKETS
                        : typed->counts_cores ? MACHINE_CORES
                                              : MACHINE_THREADS;
    return units_count(typed->memory, UINT64_MAX, &options->pressure.suspend_bytes, error) ||
           fail(error, "--memsuspend %s: use a number of bytes", typed->memory);
}

int command_agent(size_t count, char *const *argv)
{
    struct node_host_options options = {0};
    struct agent_options typed = {.id = "2", .io = "0", .memory = "0"};
    struct flags flags = {
        "agent", .help = &help,
        .list = (const struct flag[]){
            {"--id", "N", "its number in the run, from 2 (the default)", .value = &typed.id},
            NODE_HOST_FLAGS(&options),
            {"--count-cores", NULL, "slots go by physical cores", .given = &typed.counts_cores},
            {"--count-sockets", NULL, "slots go by sockets", .given = &typed.counts_sockets},
            {"--noswap", NULL, "start no task while it swaps", .given = &options.pressure.no_swap},
            {"--io", "PERCENT", "start no task while a disk is this busy", .value = &typed.io},
            {"--memsuspend", "BYTES", "as for `muster run`", .value = &typed.memory},
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        uint64_t id = 0;
        struct error error;
        flags.status = read_options(&typed, &id, &options, &error)
                           ? agent_run(&options, id, STDIN_FILENO, STDOUT_FILENO)
                           : console_fail(&error);
    }
    words_free(&options.have);
    return flags.status;
}
