/* `muster sim chaos` plays seeds, and names those that break a promise. */
#include "base/hash.h"
#include "sim/cluster/chaos.h"
#include "sim/commands/command.h"
#include "sim/trials/message_trial.h"

#include <inttypes.h>
#include <stdlib.h>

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

struct summary {
    uint64_t steps;
    uint64_t starts;
    uint64_t faults;
    uint64_t hash;
    struct message_trial_report message_trial;
    json_t *failures;
};

static void add_failure(const struct sim_seeds *request, uint64_t seed, uint64_t at_ms,
                        const char *what, const struct summary *summary)
{
    json_array_append_new(summary->failures, json_pack("{sI sI ss}", "seed", (json_int_t)seed,
                                                       "at_ms", (json_int_t)at_ms, "what", what));
    if (!request->json)
        printf("seed %" PRIu64 ": %s\n", seed, what);
}

static void play(const struct sim_seeds *request, uint64_t seed, struct summary *summary)
{
    struct sim *sim = chaos_play(seed, request->trace);
    summary->steps += sim->steps;
    summary->starts += sim->runs.count;
    summary->faults += sim->audit.faults;
    summary->hash = hash_add(summary->hash, &sim->transcript.hash, sizeof sim->transcript.hash);
    if (sim->audit.failed)
        add_failure(request, seed, sim->now_ms, sim->audit.error.text, summary);
    sim_free(sim);
    struct error error;
    if (!message_trial_play(seed, &summary->message_trial, &error))
        add_failure(request, seed, summary->message_trial.ended_ms, error.text, summary);
}

static void print_summary(const struct sim_seeds *request, const struct summary *summary)
{
    const uint64_t seeds = request->last - request->first + 1;
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, summary->hash);
    if (!request->json) {
        printf("seeds: %" PRIu64 ", failed: %zu, steps: %" PRIu64 ", attempts: %" PRIu64
               ", faults: %" PRIu64 ", trace hash: %s\n",
               seeds, json_array_size(summary->failures), summary->steps, summary->starts,
               summary->faults, hash);
        return;
    }
    sim_command_print_json(
        json_pack("{sI sI sI sI ss sO}", "seeds", (json_int_t)seeds, "steps",
                  (json_int_t)summary->steps, "attempts", (json_int_t)summary->starts, "faults",
                  (json_int_t)summary->faults, "trace_hash", hash, "failures", summary->failures));
}

static int chaos(const struct sim_seeds *request)
{
    struct summary summary = {.failures = json_array()};
    for (uint64_t seed = request->first; seed <= request->last && !ferror(stdout); seed++)
        play(request, seed, &summary);
    print_summary(request, &summary);
    const bool broken = json_array_size(summary.failures) > 0;
    json_decref(summary.failures);
    return broken ? SIM_COMMAND_BROKEN_PROMISE : 0;
}

int sim_command_chaos(int argc, char **argv)
{
    struct sim_seeds seeds;
    int status;
    return sim_command_parse_seeds(argc, argv, usage, &seeds, &status) ? chaos(&seeds) : status;
}
