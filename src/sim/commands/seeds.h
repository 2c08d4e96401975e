/* The range of seeds that a subcommand of `muster sim` plays, and the report of how they went. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SEEDS_NO_TIME UINT64_MAX

struct seeds {
    uint64_t first, last;
    uint64_t current;
    uint64_t played;
    FILE *trace; /* or NULL */
    bool json;
    json_t *failures;
};

struct seeds_count {
    const char *key; /* in JSON; as text, its underscores are spaces */
    uint64_t count;
};

/* As sim_command_parse(), for a command that takes --seeds, --trace and --json. */
bool seeds_parse(struct seeds *seeds, int argc, char **argv, const char *usage, int *status);
/* Moves current on. False after the last seed, or when standard output has failed. */
bool seeds_next(struct seeds *seeds);
/* Reports that the current seed has failed a check, at that virtual time or SEEDS_NO_TIME. */
void seeds_fail(struct seeds *seeds, uint64_t at_ms, const char *what);
/* Prints the summary, and gives the exit status. counts ends with a zeroed one, and trace_hash may
 * be NULL. */
int seeds_finish(struct seeds *seeds, const struct seeds_count *counts, const uint64_t *trace_hash);
