/* `muster sim directory` plays seeds of a pool whose names change their shapes. */
#include "sim/commands/command.h"
#include "sim/commands/seeds.h"
#include "sim/trials/directory_trial.h"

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

int sim_command_directory(int argc, char **argv)
{
    struct seeds seeds;
    int status;
    if (!seeds_parse(&seeds, argc, argv, usage, &status))
        return status;
    struct error error;
    struct directory_trial_report report = {0};
    while (seeds_next(&seeds))
        if (!directory_trial_play(seeds.current, seeds.trace, &report, &error))
            seeds_fail(&seeds, SEEDS_NO_TIME, error.text);
    const struct seeds_count counts[] = {{"faults", report.faults},
                                         {"changes", report.changes},
                                         {"lookups", report.judged},
                                         {"during_changes", report.during},
                                         {0}};
    return seeds_finish(&seeds, counts, NULL);
}
