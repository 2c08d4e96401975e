/* `muster sim coordinators` plays seeds of a pool with several coordinators, and names those that
 * fail a check. */
#include "sim/commands/command.h"
#include "sim/replica/replica_trial.h"

#include <inttypes.h>

static const char usage[] =
    "Usage: muster sim coordinators --seeds A..B [--trace] [--json]\n"
    "\n"
    "Runs a pool's coordinators for each seed, with the real libraft, under crashes, lost disks,\n"
    "partitions, freezes and changes of members. Exits with 1 if acknowledged work was lost, two\n"
    "led at once, or the pool did not heal.\n"
    "\n"
    "  --seeds A..B   the first and the last seed, or a single one\n"
    "  --trace        print every fault and message; with --json, to standard error\n"
    "  --json         print the summary as JSON\n"
    "\n"
    "Example: muster sim coordinators --seeds 1..300\n";

static int play(uint64_t first, uint64_t last, bool trace, bool json)
{
    struct replica_trial_report report = {0};
    json_t *failures = json_array();
    for (uint64_t seed = first; seed <= last && !ferror(stdout); seed++) {
        struct error error;
        if (replica_trial_play(seed, !trace ? NULL : json ? stderr : stdout, &report, &error))
            continue;
        json_array_append_new(failures, json_pack("{sI sI ss}", "seed", (json_int_t)seed, "at_ms",
                                                  (json_int_t)report.ended_ms, "what", error.text));
        if (!json)
            printf("seed %" PRIu64 ": %s\n", seed, error.text);
    }
    const size_t failed = json_array_size(failures);
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, report.hash);
    const uint64_t count = last - first + 1;
    if (json)
        sim_command_print_json(
            json_pack("{sI sI sI sI sI sI sI ss sO}", "seeds", (json_int_t)count, "steps",
                      (json_int_t)report.steps, "commits", (json_int_t)report.commits, "leaders",
                      (json_int_t)report.leaders, "faults", (json_int_t)report.faults, "copies",
                      (json_int_t)report.copies, "recoveries", (json_int_t)report.recoveries,
                      "trace_hash", hash, "failures", failures));
    else
        printf("seeds: %" PRIu64 ", failed: %zu, steps: %" PRIu64 ", commits: %" PRIu64
               ", leaders: %" PRIu64 ", faults: %" PRIu64 ", copies: %" PRIu64
               ", recoveries: %" PRIu64 ", trace hash: %s\n",
               count, failed, report.steps, report.commits, report.leaders, report.faults,
               report.copies, report.recoveries, hash);
    json_decref(failures);
    return failed ? SIM_COMMAND_BROKEN_PROMISE : 0;
}

int sim_command_coordinators(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *seeds = NULL;
    bool trace = false, json = false;
    const struct sim_option options[] = {
        {"seeds", .value = &seeds}, {"trace", .given = &trace}, {"json", .given = &json}, {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    uint64_t first, last;
    struct error error;
    return sim_command_seeds(argv[0], seeds, &first, &last, &error)
               ? play(first, last, trace, json)
               : sim_command_misused(argv[0], &error);
}
