/* `muster sim search` plays seeds of a search in a pool, and names those that fail a check. */
#include "sim/commands/command.h"
#include "sim/commands/seeds.h"
#include "sim/search/search_trial.h"

static const char usage[] =
    "Usage: muster sim search --seeds A..B [--trace] [--json]\n"
    "\n"
    "Runs a library's search in a pool for each seed, while helpers, the leader, the coordinator\n"
    "and links fail. Exits with 1 if a total or a checkpoint is not exact, if work was lost\n"
    "without cause, or if the search or a helper never ends.\n"
    "\n"
    "  --seeds A..B   the first and the last seed, or a single one\n"
    "  --trace        print every fault and checkpoint; with --json, to standard error\n"
    "  --json         print the summary as JSON\n"
    "\n"
    "Example: muster sim search --seeds 1..1000\n";

int sim_command_search(int argc, char **argv)
{
    struct seeds seeds;
    int status;
    if (!seeds_parse(&seeds, argc, argv, usage, &status))
        return status;
    struct error error;
    struct search_trial_report report = {0};
    while (seeds_next(&seeds))
        if (!search_trial_play(seeds.current, seeds.trace, &report, &error))
            seeds_fail(&seeds, SEEDS_NO_TIME, error.text);
    const struct seeds_count counts[] = {
        {"faults", report.faults},          {"checkpoints", report.checkpoints},
        {"resumes", report.resumes},        {"direct", report.direct_frames},
        {"relayed", report.relayed_frames}, {"subtasks", report.subtasks},
        {"repeats", report.repeats},        {0}};
    return seeds_finish(&seeds, counts, NULL);
}
