/* `muster sim directory` plays seeds of a pool whose names change their shapes. */
#include "sim/commands/command.h"
#include "sim/trials/directory_trial.h"

#include <inttypes.h>

static const char usage[] =
    "Usage: muster sim directory --seeds A..B [--trace] [--json]\n"
    "\n"
    "Runs a pool for each seed, and keeps changing the shapes of its names while nodes freeze,\n"
    "restart and are cut off. Exits with 1 if a query missed a post that it had to meet.\n"
    "\n"
    "  --seeds A..B   the first and the last seed, or a single one\n"
    "  --trace        print every fault and message; with --json, to standard error\n"
    "  --json         print the summary as JSON\n"
    "\n"
    "Example: muster sim directory --seeds 1..100\n";

static int play(uint64_t first, uint64_t last, FILE *trace, bool json)
{
    struct directory_trial_report report = {0};
    json_t *failures = json_array();
    for (uint64_t seed = first; seed <= last && !ferror(stdout); seed++) {
        struct error error;
        if (directory_trial_play(seed, trace, &report, &error))
            continue;
        json_array_append_new(failures,
                              json_pack("{sI ss}", "seed", (json_int_t)seed, "what", error.text));
        if (!json)
            printf("seed %" PRIu64 ": %s\n", seed, error.text);
    }
    const size_t failed = json_array_size(failures);
    const uint64_t count = last - first + 1;
    if (json)
        sim_command_print_json(json_pack(
            "{sI sI sI sI sI sO}", "seeds", (json_int_t)count, "faults", (json_int_t)report.faults,
            "changes", (json_int_t)report.changes, "lookups", (json_int_t)report.judged,
            "during_changes", (json_int_t)report.during, "failures", failures));
    else
        printf("seeds: %" PRIu64 ", failed: %zu, faults: %" PRIu64 ", changes of shapes: %" PRIu64
               ", lookups judged: %" PRIu64 " (%" PRIu64 " during a change)\n",
               count, failed, report.faults, report.changes, report.judged, report.during);
    json_decref(failures);
    return failed ? SIM_COMMAND_BROKEN_PROMISE : 0;
}

int sim_command_directory(int argc, char **argv)
{
    struct sim_seeds seeds;
    int status;
    return sim_command_parse_seeds(argc, argv, usage, &seeds, &status)
               ? play(seeds.first, seeds.last, seeds.trace, seeds.json)
               : status;
}
