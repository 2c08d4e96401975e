/* `muster sim coordinators` plays seeds of a pool with several coordinators, and names those that
 * fail a check. */
#include "ledger/ledger.h"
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

static int play(uint64_t first, uint64_t last, FILE *trace, bool json)
{
    struct replica_trial_report report = {0};
    struct deque spare_ledgers = {0};
    /* SQLite's count of its memory takes a lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    json_t *failures = json_array();
    for (uint64_t seed = first; seed <= last && !ferror(stdout); seed++) {
        struct error error;
        if (replica_trial_play(seed, trace, &spare_ledgers, &report, &error))
            continue;
        json_array_append_new(failures, json_pack("{sI sI ss}", "seed", (json_int_t)seed, "at_ms",
                                                  (json_int_t)report.ended_ms, "what", error.text));
        if (!json)
            printf("seed %" PRIu64 ": %s\n", seed, error.text);
    }
    while (spare_ledgers.count)
        ledger_close(deque_pop_front(&spare_ledgers));
    deque_free(&spare_ledgers, NULL);
    const size_t failed = json_array_size(failures);
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, report.hash);
    const uint64_t count = last - first + 1;
    if (json)
        sim_command_print_json(
            json_pack("{sI sI sI sI sI sI sI sI sI ss sO}", "seeds", (json_int_t)count, "steps",
                      (json_int_t)report.steps, "commits", (json_int_t)report.commits, "leaders",
                      (json_int_t)report.leaders, "faults", (json_int_t)report.faults, "copies",
                      (json_int_t)report.copies, "recoveries", (json_int_t)report.recoveries,
                      "takeovers", (json_int_t)report.takeovers, "takeovers_over_5_s",
                      (json_int_t)report.slow_takeovers, "trace_hash", hash, "failures", failures));
    else
        printf("seeds: %" PRIu64 ", failed: %zu, steps: %" PRIu64 ", commits: %" PRIu64
               ", leaders: %" PRIu64 ", faults: %" PRIu64 ", copies: %" PRIu64
               ", recoveries: %" PRIu64 ", takeovers: %" PRIu64 ", over 5 s: %" PRIu64
               ", trace hash: %s\n",
               count, failed, report.steps, report.commits, report.leaders, report.faults,
               report.copies, report.recoveries, report.takeovers, report.slow_takeovers, hash);
    json_decref(failures);
    return failed ? SIM_COMMAND_BROKEN_PROMISE : 0;
}

int sim_command_coordinators(int argc, char **argv)
{
    struct sim_seeds seeds;
    int status;
    return sim_command_parse_seeds(argc, argv, usage, &seeds, &status)
               ? play(seeds.first, seeds.last, seeds.trace, seeds.json)
               : status;
}
