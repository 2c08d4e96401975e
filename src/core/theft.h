/* Workers steal each other's unstarted commands under --balance.
 *
 * A stolen task keeps its lease and counts one more hop. The coordinator credits the loan to
 * whoever reports the most hops. The victim goes on claiming the task for a while and then gives it
 * back, which counts only if no thief has reported it, so a task lost on the way runs all the same.
 */
#pragma once

#include "protocol/search/victim.h"
#include "wire/ending.h"
#include "wire/quorum.h"

enum { THEFT_CLAIM_MS = 30000 };

/* Under auto the coordinator deals to all at once, and idle workers sleep. It does so for --halt
 * too, since a worker with a queue would start the next task before it heard of the halt. */
static inline bool theft_applies(const Wire__Job *spec)
{
    return spec->balance != VICTIM_AUTO && spec->balance < VICTIM_POLICIES &&
           !ending_may_halt(spec->halt) && !quorum_duplicates(spec);
}
