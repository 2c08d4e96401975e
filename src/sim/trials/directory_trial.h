/* One seed of `muster sim directory`: a simulated pool whose names keep changing their shapes,
 * under faults. It demands that queries meet posts all the while. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

struct directory_trial_report {
    uint64_t faults;
    uint64_t changes; /* of shapes */
    uint64_t judged;  /* lookups that had to find their name */
    uint64_t during;  /* those of them that began while shapes were changing */
};

/* Adds to the report. trace may be NULL. False if a check failed. */
bool directory_trial_play(uint64_t seed, FILE *trace, struct directory_trial_report *report,
                          struct error *error);
