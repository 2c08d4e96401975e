/* Tests of how a job halts and ends. The core and the ledger both use them, so that a job's exit
 * status is the same before and after a restart. */
#pragma once

#include "wire/message.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

/* An exit status counts failed tasks up to this, as in GNU parallel. */
enum { ENDING_MAX_COUNTED_FAILURES = 101 };

/* policy may be NULL. */
static inline bool ending_may_halt(const Wire__Halt *policy)
{
    return policy && policy->when != WIRE__HALT__WHEN__NEVER;
}

/* How often the task may run before it has failed for good; 0 for no limit. own may be NULL. */
static inline uint32_t ending_tries(const Wire__Job *spec, const Wire__TaskSpec *own)
{
    return own && own->tries ? own->tries : spec->tries;
}

static inline bool ending_is_halt(Wire__Ended__Cause cause)
{
    return cause == WIRE__ENDED__CAUSE__HALTED_SOON || cause == WIRE__ENDED__CAUSE__HALTED_NOW;
}
