/* Builds the struct muster_result that <muster/job.h> returns from the protocol's messages. Both
 * sources of results use it: a child process, and the pool. A zeroed struct is ready. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <muster/job.h>

struct job_result {
    struct muster_result result;
    struct buffer out, err; /* the source gathers the task's output here */
    struct buffer values;   /* of const char pointers */
};

/* Empties the outputs, for the next task. */
void job_result_begin(struct job_result *job_result);
/* What it returns points into the task and the result. */
const struct muster_result *job_result_finish(struct job_result *job_result, const Wire__Task *task,
                                              const Wire__Result *result);
void job_result_free(struct job_result *job_result);
