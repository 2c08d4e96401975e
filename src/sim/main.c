/* muster-sim, which `muster sim` executes. */
#include "base/units.h"
#include "sim/chaos.h"

#include <getopt.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { BROKEN_PROMISE = 1, FAILED = 255 };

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

struct request {
    uint64_t first_seed;
    uint64_t last_seed;
    bool trace;
    bool json;
    bool help;
};

struct summary {
    uint64_t steps;
    uint64_t starts;
    uint64_t faults;
    uint64_t hash;
    json_t *failures;
};

static bool parse_seeds(char *text, struct request *request, struct error *error)
{
    char *dots = strstr(text, "..");
    if (dots)
        *dots = '\0';
    return (units_count(text, UNITS_MAX, &request->first_seed, error) &&
            units_count(dots ? dots + 2 : text, UNITS_MAX, &request->last_seed, error) &&
            request->first_seed <= request->last_seed) ||
           fail(error, "--seeds takes a number, or a rising range such as 1..1000");
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    static const struct option options[] = {{"seeds", required_argument, NULL, 's'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    char *seeds = NULL;
    for (int letter; (letter = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (letter == '?' || letter == ':')
            return fail(error, "sim %s %s", letter == '?' ? "does not take" : "needs a value after",
                        argv[optind - 1]);
        seeds = letter == 's' ? optarg : seeds;
        request->trace = request->trace || letter == 't';
        request->json = request->json || letter == 'j';
        request->help = request->help || letter == 'h';
    }
    if (request->help)
        return true;
    if (optind + 1 != argc || strcmp(argv[optind], "chaos") != 0)
        return fail(error, "sim needs the name of one simulation, and has only chaos");
    return seeds ? parse_seeds(seeds, request, error) : fail(error, "sim chaos needs --seeds");
}

static void play(const struct request *request, uint64_t seed, struct summary *summary)
{
    struct sim *sim = chaos_play(seed, !request->trace ? NULL : request->json ? stderr : stdout);
    summary->steps += sim->steps;
    summary->starts += sim->runs.count;
    summary->faults += sim->audit.faults;
    summary->hash = story_mix(summary->hash, &sim->story.hash, sizeof sim->story.hash);
    if (sim->audit.failed) {
        json_array_append_new(summary->failures,
                              json_pack("{sI sI ss}", "seed", (json_int_t)seed, "at_ms",
                                        (json_int_t)sim->now_ms, "what", sim->audit.error.text));
        if (!request->json)
            printf("seed %" PRIu64 ": %s\n", seed, sim->audit.error.text);
    }
    sim_free(sim);
}

static void print_summary(const struct request *request, const struct summary *summary)
{
    const uint64_t seeds = request->last_seed - request->first_seed + 1;
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, summary->hash);
    if (!request->json) {
        printf("seeds: %" PRIu64 ", failed: %zu, steps: %" PRIu64 ", attempts: %" PRIu64
               ", faults: %" PRIu64 ", trace hash: %s\n",
               seeds, json_array_size(summary->failures), summary->steps, summary->starts,
               summary->faults, hash);
        return;
    }
    json_t *object =
        json_pack("{sI sI sI sI ss sO}", "seeds", (json_int_t)seeds, "steps",
                  (json_int_t)summary->steps, "attempts", (json_int_t)summary->starts, "faults",
                  (json_int_t)summary->faults, "trace_hash", hash, "failures", summary->failures);
    json_dumpf(object, stdout, 0);
    putchar('\n');
    json_decref(object);
}

static int chaos(const struct request *request)
{
    struct summary summary = {.failures = json_array()};
    for (uint64_t seed = request->first_seed; seed <= request->last_seed && !ferror(stdout); seed++)
        play(request, seed, &summary);
    print_summary(request, &summary);
    const bool broken = json_array_size(summary.failures) > 0;
    json_decref(summary.failures);
    return broken ? BROKEN_PROMISE : 0;
}

int main(int argc, char **argv)
{
    /* So that a trace is whole up to a failed assertion. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct request request = {0};
    struct error error;
    if (!parse(argc, argv, &request, &error)) {
        fprintf(stderr, "muster: %s; see `muster sim --help`\n", error.text);
        return FAILED;
    }
    const int status = request.help ? fputs(usage, stdout) == EOF : chaos(&request);
    if (!ferror(stdout))
        return status;
    fputs("muster: cannot write to standard output\n", stderr);
    return FAILED;
}
