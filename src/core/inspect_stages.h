/* What the driver does for jobs in stages, since the core reads no output. */
#pragma once

#include "core/core.h"

/* A stage whose barrier has lifted, and that lacks some of the tasks to be cut from lines.
 * They come as offers from node 0. The spec holds until the next step. */
struct inspect_input_need {
    uint64_t job;
    const Wire__Job *spec;
    uint64_t last_task;
    bool stored; /* its last offer is durable */
};

/* That stage, or with 0 any. False if there is none. */
bool inspect_input_need(const struct core *core, uint64_t job,
                        struct inspect_input_need *input_need);
/* Bytes of blobs that stages have handed on and need no more, since the start. */
uint64_t inspect_spent_bytes(const struct core *core);
