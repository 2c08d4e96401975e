/* Prepares a job on this worker, from EFFECT_PREPARE to EVENT_PREPARED. The job's files
 * (--basefile and --source) are fetched here, its programs are compiled (job_build.h), its
 * directory and environment are made (job_env.h), and --setup runs. The core gets one answer,
 * unless it forgets the job first. The runner calls this on the loop's thread. */
#pragma once

#include "node/worker/build_cache.h"
#include "node/worker/runner_state.h"

/* The runner's map, each running task and each piece of work on a thread hold a reference. */
struct runner_job {
    struct runner *runner;
    uint64_t id;
    size_t ref_count;
    uint64_t mark; /* on its processes, if they are to end with it; else 0 */
    struct job_env job_env;
    struct fetch *fetch; /* pins the basefiles and the code */
    uv_work_t work;
    enum build_cache_state build_state; /* of the latest program */
    bool shares_no_files;               /* a task has missed one in the submitter's directory */
    bool env_ready;
    const struct words *compared; /* see runner_prepare_comparisons(); NULL for a real job */
    Wire__Result *failed_setup;   /* while a thread looks for its cause */
    struct error error;
};

void runner_job_prepare(struct runner *runner, uint64_t id, const Wire__Job *spec,
                        const struct words *compared);
void runner_job_forget(struct runner *runner, uint64_t id);
/* Takes a struct runner_job. The last reference removes its files. */
void runner_job_unref(void *pointer);
/* False once the core has forgotten the job, or the runner has stopped. */
bool runner_job_is_wanted(const struct runner_job *job);
/* Raises EVENT_PREPARED, with the job's error unless it is ready. */
void runner_job_answer(const struct runner_job *job, bool ready);
/* Sends and frees a request for a compiler or --setup, whose result comes to
 * runner_job_end_setup(). */
bool runner_job_spawn(struct runner_job *job, struct spawn_request *request);
void runner_job_end_setup(struct runner_job *job, const Wire__Result *result);
/* The next step once the job's programs are ready. */
void runner_job_populate(struct runner_job *job);
