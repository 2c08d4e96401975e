/* `muster sim chaos` plays seeds, and names those that break a promise. */
#include "base/hash.h"
#include "sim/cluster/chaos.h"
#include "sim/commands/command.h"
#include "sim/commands/seeds.h"
#include "sim/trials/message_trial.h"

static const char usage[] =
    "Usage: muster sim chaos --seeds A..B [--trace] [--json]\n"
    "\n"
    "Runs a simulated pool for each seed, under faults that the seed chooses, and checks Muster's\n"
    "promises at every step. A seed always runs the same way. Exits with 1 if a promise broke.\n"
    "\n"
    "  --seeds A..B   the first and the last seed, or a single one\n"
    "  --trace        print every event, message and ledger write; with --json, to standard error\n"
    "  --json         print the summary as JSON\n"
    "\n"
    "Example: muster sim chaos --seeds 1..1000\n";

int sim_command_chaos(int argc, char **argv)
{
    struct seeds seeds;
    int status;
    if (!seeds_parse(&seeds, argc, argv, usage, &status))
        return status;
    struct error error;
    struct message_trial_report messages = {0};
    uint64_t steps = 0, attempts = 0, faults = 0, hash = 0;
    while (seeds_next(&seeds)) {
        struct sim *sim = chaos_play(seeds.current, seeds.trace);
        steps += sim->steps;
        attempts += sim->runs.count;
        faults += sim->audit.faults;
        hash = hash_add(hash, &sim->transcript.hash, sizeof sim->transcript.hash);
        if (sim->audit.failed)
            seeds_fail(&seeds, sim->now_ms, sim->audit.error.text);
        sim_free(sim);
        if (!message_trial_play(seeds.current, &messages, &error))
            seeds_fail(&seeds, messages.ended_ms, error.text);
    }
    const struct seeds_count counts[] = {
        {"steps", steps}, {"attempts", attempts}, {"faults", faults}, {0}};
    return seeds_finish(&seeds, counts, &hash);
}
