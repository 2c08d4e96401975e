/* Runs one search in a pool under random faults, for `muster sim search`. The leader's root lender,
 * the stealers, and the roster and streams between them are the library's own. The room, the direct
 * links and the checkpoint's file are simulated. A leader that is suspended or killed starts again
 * from its checkpoint, until the search has ended. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* Each trial adds to it. */
struct search_trial_report {
    uint64_t faults;
    uint64_t checkpoints;
    uint64_t resumes;
    uint64_t direct_frames;
    uint64_t relayed_frames;
    uint64_t subtasks;
    uint64_t repeats; /* runs of a subtask after its first */
};

/* False if a check fails. trace may be NULL. */
bool search_trial_play(uint64_t seed, FILE *trace, struct search_trial_report *report,
                       struct error *error);
