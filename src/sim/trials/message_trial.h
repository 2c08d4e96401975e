/* Plays one seed's trial of libmuster's messages, for `muster sim chaos`. Members make calls,
 * moves and voted requests on links that lose, repeat and reorder frames, while some of them
 * freeze and die. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct message_trial_report {
    uint64_t answered; /* calls and requests */
    uint64_t failed;
    uint64_t faults;
    uint64_t ended_ms;
};

/* False if a promise broke. It adds to the report's counts. */
bool message_trial_play(uint64_t seed, struct message_trial_report *report, struct error *error);
