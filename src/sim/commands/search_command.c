/* `muster sim search` plays seeds of a search in a pool, and names those that fail a check. */
#include "sim/commands/command.h"
#include "sim/search/search_trial.h"

#include <inttypes.h>

static const char usage[] =
    "Usage: muster sim search --seeds A..B [--trace] [--json]\n"
    "\n"
    "Runs a library's search in a pool for each seed, while helpers, the leader, the coordinator\n"
    "and links fail. Exits with 1 if a total or a checkpoint is not exact, if work was lost "
    "without\n"
    "cause, or if the search or a helper never ends.\n"
    "\n"
    "  --seeds A..B   the first and the last seed, or a single one\n"
    "  --trace        print every fault and checkpoint; with --json, to standard error\n"
    "  --json         print the summary as JSON\n"
    "\n"
    "Example: muster sim search --seeds 1..1000\n";

static void summarise(uint64_t seeds, const struct search_trial_report *report, json_t *failures,
                      bool json)
{
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {{"seeds", seeds},
                  {"failed", json_array_size(failures)},
                  {"faults", report->faults},
                  {"checkpoints", report->checkpoints},
                  {"resumes", report->resumes},
                  {"direct", report->direct_frames},
                  {"relayed", report->relayed_frames},
                  {"subtasks", report->subtasks},
                  {"repeats", report->repeats}};
    json_t *summary = json_object();
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        json_object_set_new(summary, counts[i].name, json_integer((json_int_t)counts[i].count));
        if (!json)
            printf("%s: %" PRIu64 "%s", counts[i].name, counts[i].count,
                   i + 1 < COUNT_OF(counts) ? ", " : "\n");
    }
    json_object_set_new(summary, "failures", failures);
    (json ? sim_command_print_json : json_decref)(summary);
}

int sim_command_search(int argc, char **argv)
{
    struct sim_seeds seeds;
    int status;
    if (!sim_command_parse_seeds(argc, argv, usage, &seeds, &status))
        return status;
    struct error error;
    struct search_trial_report report = {0};
    json_t *failures = json_array();
    for (uint64_t seed = seeds.first; seed <= seeds.last && !ferror(stdout); seed++) {
        if (search_trial_play(seed, seeds.trace, &report, &error))
            continue;
        status = SIM_COMMAND_BROKEN_PROMISE;
        json_array_append_new(failures,
                              json_pack("{sI ss}", "seed", (json_int_t)seed, "what", error.text));
        if (!seeds.json)
            printf("seed %" PRIu64 ": %s\n", seed, error.text);
    }
    summarise(seeds.last - seeds.first + 1, &report, failures, seeds.json);
    return status;
}
