/* `muster sim coordinators` plays seeds of a pool with several coordinators, and names those that
 * fail a check. */
#include "ledger/ledger.h"
#include "sim/commands/command.h"
#include "sim/commands/seeds.h"
#include "sim/replica/replica_trial.h"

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

int sim_command_coordinators(int argc, char **argv)
{
    struct seeds seeds;
    int status;
    if (!seeds_parse(&seeds, argc, argv, usage, &status))
        return status;
    struct error error;
    struct replica_trial_report report = {0};
    struct deque spare_ledgers = {0};
    /* SQLite's count of its memory takes a lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    while (seeds_next(&seeds))
        if (!replica_trial_play(seeds.current, seeds.trace, &spare_ledgers, &report, &error))
            seeds_fail(&seeds, report.ended_ms, error.text);
    while (spare_ledgers.count)
        ledger_close(deque_pop_front(&spare_ledgers));
    deque_free(&spare_ledgers, NULL);
    const struct seeds_count counts[] = {{"steps", report.steps},
                                         {"commits", report.commits},
                                         {"leaders", report.leaders},
                                         {"faults", report.faults},
                                         {"copies", report.copies},
                                         {"recoveries", report.recoveries},
                                         {"takeovers", report.takeovers},
                                         {"takeovers_over_5_s", report.slow_takeovers},
                                         {0}};
    return seeds_finish(&seeds, counts, &report.hash);
}
