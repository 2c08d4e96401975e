/* Collects when and where each attempt of a job ran, and the sums of that, for the HTML report.
 * Times are seconds from the job's submission, by the clock of the node that ran the attempt. */
#pragma once

#include "view/usage.h"
#include "view/view_source.h"

#include <jansson.h>

enum { PROFILE_STRAGGLERS = 10 };

enum profile_outcome {
    PROFILE_DONE,
    PROFILE_FAILED,
    PROFILE_REPEATED,
    PROFILE_CANCELLED,
    PROFILE_RUNNING,
    PROFILE_OUTCOMES
};

struct profile_node {
    char *name;
    struct map slots;
    uint64_t runs[PROFILE_OUTCOMES];
    double busy_s;
};

/* A slot of a node. */
struct profile_lane {
    struct profile_node *node;
    uint32_t slot;
    size_t index; /* in the profile */
    double first_s, last_s;
};

struct profile_run {
    struct profile_lane *lane;
    double start_s;
    double length_s;
    uint64_t seq;
    uint8_t outcome;
    uint8_t stage;
};

struct profile_straggler {
    struct profile_run run;
    json_t *args;
};

struct profile {
    double submitted_unix_s;
    struct profile_run *runs; /* those that have ended, shortest first; then those that run */
    size_t run_count, run_capacity;
    size_t ended_count;
    struct deque running; /* attempts that wait for their lane, while it is being read */
    const Wire__JobView *job;
    struct usage *usages; /* by stage */
    struct map nodes;
    struct profile_lane **lanes; /* by node, and then slot */
    size_t lane_count;
    struct profile_straggler stragglers[PROFILE_STRAGGLERS]; /* longest first */
    size_t straggler_count;
    double first_s, last_s;
    double busy_s[PROFILE_OUTCOMES];
};

/* It needs profile_free() even after a failure. */
bool profile_read(struct profile *profile, struct view_source *view_source,
                  const Wire__JobView *job, struct error *error);
/* The length that this share of the ended runs do not pass. There must be some. */
double profile_quantile(const struct profile *profile, double share);
/* Never 0. */
double profile_span_s(const struct profile *profile);
void profile_free(struct profile *profile);
