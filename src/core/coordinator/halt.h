/* When --halt stops a job, and the status that a job exits with. Both follow GNU parallel. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

enum { HALT_ERROR_STATUS = 255 };

struct halt {
    uint64_t tasks;
    uint64_t succeeded;
    uint64_t failed;
    uint64_t earlier_failures;
    bool reached;
    uint32_t deciding_status; /* fixed when it is reached; tasks that end later do not count */
};

/* Counts a final result. Returns COMPLETE unless this is the one that halts the job. */
Wire__Ended__Cause halt_count(struct halt *halt, const Wire__Halt *policy,
                              const Wire__Result *result);
uint32_t halt_exit_status(const struct halt *halt, const Wire__Halt *policy);
