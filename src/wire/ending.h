/* The one reading of how a job ends that the core and the ledger share. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

/* An exit status counts failed tasks up to this, as in GNU parallel. */
enum { ENDING_MAX_COUNTED_FAILURES = 101 };

/* policy may be NULL. */
static inline bool ending_may_halt(const Wire__Halt *policy)
{
    return policy && policy->when != WIRE__HALT__WHEN__NEVER;
}

static inline bool ending_is_halt(Wire__Ended__Cause cause)
{
    return cause == WIRE__ENDED__CAUSE__HALTED_SOON || cause == WIRE__ENDED__CAUSE__HALTED_NOW;
}
