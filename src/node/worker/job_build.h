/* Makes a job's --source programs ready one after another, from the cache (build_cache.h) or by
 * compiling them, for runner_job.h. The compiler runs under the guardian, so it is paused and
 * killed as a task is. */
#pragma once

#include "node/worker/runner_job.h"

/* Ends in runner_job_populate(), or in a failure that it answers. */
void job_build_next(struct runner_job *job);
void job_build_end_compiler(struct runner_job *job, const Wire__Result *result);
