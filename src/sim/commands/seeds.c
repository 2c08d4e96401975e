#include "sim/commands/seeds.h"

#include "base/units.h"
#include "sim/commands/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool read_seeds(const char *name, const char *text, uint64_t *first, uint64_t *last,
                       struct error *error)
{
    if (!text)
        return fail(error, "sim %s needs --seeds", name);
    const char *dots = strstr(text, "..");
    char *head = alloc_bytes(text, dots ? (size_t)(dots - text) : strlen(text));
    const bool rising = units_count(head, UNITS_MAX, first, error) &&
                        units_count(dots ? dots + 2 : text, UNITS_MAX, last, error) &&
                        *first <= *last;
    free(head);
    return rising || fail(error, "--seeds takes a number, or a rising range such as 1..1000");
}

bool seeds_parse(struct seeds *seeds, int argc, char **argv, const char *usage, int *status)
{
    /* So that a trace is whole up to a failed assertion. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    *seeds = (struct seeds){0};
    const char *range = NULL;
    bool trace = false;
    const struct sim_option options[] = {{"seeds", .value = &range},
                                         {"trace", .given = &trace},
                                         {"json", .given = &seeds->json},
                                         {0}};
    if (!sim_command_parse(argc, argv, usage, options, status))
        return false;
    struct error error;
    if (!read_seeds(argv[0], range, &seeds->first, &seeds->last, &error)) {
        *status = sim_command_misused(argv[0], &error);
        return false;
    }
    if (trace)
        seeds->trace = seeds->json ? stderr : stdout;
    seeds->failures = json_array();
    return true;
}

bool seeds_next(struct seeds *seeds)
{
    if (seeds->played > seeds->last - seeds->first || ferror(stdout))
        return false;
    seeds->current = seeds->first + seeds->played++;
    return true;
}

void seeds_fail(struct seeds *seeds, uint64_t at_ms, const char *what)
{
    json_t *time = at_ms == SEEDS_NO_TIME ? NULL : json_integer((json_int_t)at_ms);
    json_array_append_new(
        seeds->failures,
        json_pack("{sI so* ss}", "seed", (json_int_t)seeds->current, "at_ms", time, "what", what));
    if (!seeds->json)
        printf("seed %" PRIu64 ": %s\n", seeds->current, what);
}

static void print_json(const struct seeds *seeds, const struct seeds_count *counts,
                       const char *hash)
{
    json_t *summary = json_pack("{sI}", "seeds", (json_int_t)seeds->played);
    for (const struct seeds_count *row = counts; row->key; row++)
        json_object_set_new(summary, row->key, json_integer((json_int_t)row->count));
    if (hash[0])
        json_object_set_new(summary, "trace_hash", json_string(hash));
    json_object_set(summary, "failures", seeds->failures);
    sim_command_print_json(summary);
}

static void print_text(const struct seeds *seeds, const struct seeds_count *counts,
                       const char *hash)
{
    printf("seeds: %" PRIu64 ", failed: %zu", seeds->played, json_array_size(seeds->failures));
    for (const struct seeds_count *row = counts; row->key; row++) {
        fputs(", ", stdout);
        for (const char *letter = row->key; *letter; letter++)
            putchar(*letter == '_' ? ' ' : *letter);
        printf(": %" PRIu64, row->count);
    }
    printf("%s%s\n", hash[0] ? ", trace hash: " : "", hash);
}

int seeds_finish(struct seeds *seeds, const struct seeds_count *counts, const uint64_t *trace_hash)
{
    char hash[17] = "";
    if (trace_hash)
        snprintf(hash, sizeof hash, "%016" PRIx64, *trace_hash);
    (seeds->json ? print_json : print_text)(seeds, counts, hash);
    const bool broken = json_array_size(seeds->failures) > 0;
    json_decref(seeds->failures);
    return broken ? SIM_COMMAND_BROKEN_PROMISE : 0;
}
