#include "node/worker/job_build.h"

#include "base/file.h"
#include "host/guardian/capture.h"
#include "input/template/quote.h"
#include "node/worker/runner_job.h"
#include "wire/result.h"

#include <stdlib.h>

enum { BUSY_SLEEP_MS = 20, OUTPUT_MAX_BYTES = 16 << 20 };

static struct build_cache *current(const struct runner_job *job)
{
    const struct deque *builds = &job->job_env.builds;
    return deque_at(builds, builds->count - 1);
}

/* It sleeps briefly rather than waits for the lock, so that the thread is soon free for other
 * work. */
static void claim(uv_work_t *work)
{
    struct runner_job *job = work->data;
    const struct runner *runner = job->runner;
    job->build_state =
        build_cache_claim(current(job), job->job_env.remote ? runner->parts.store : NULL,
                          runner->site.spool, &job->error);
    if (job->build_state == BUILD_CACHE_BUSY)
        uv_sleep(BUSY_SLEEP_MS);
}

static void publish(uv_work_t *work)
{
    struct runner_job *job = work->data;
    job->build_state =
        build_cache_publish(current(job), &job->error) ? BUILD_CACHE_READY : BUILD_CACHE_FAILED;
}

static void on_cache_done(uv_work_t *work, int status);

static void queue(struct runner_job *job, uv_work_cb step)
{
    job->ref_count++;
    uv_queue_work(job->runner->parts.loop, &job->work, step, on_cache_done);
}

/* The entry goes at once, since other jobs may be waiting for its lock. */
static void give_up(struct runner_job *job)
{
    build_cache_free(deque_pop_back(&job->job_env.builds));
    runner_job_answer(job, false);
}

/* In the node's own environment, where the compiler was found. */
static bool start_compiler(struct runner_job *job)
{
    const struct build_cache *build_cache = current(job);
    struct spawn_request request = {.wire = WIRE__ORDER__INIT};
    for (size_t i = 0; i < build_cache->command.count; i++) {
        buffer_add_text(&request.command, i ? " " : "");
        quote_word(&request.command, build_cache->command.items[i]);
    }
    words_adopt(&request.variables, alloc_format("TMPDIR=%s", build_cache->build));
    words_add(&request.variables, "LC_ALL=C"); /* for build_cache_explain() */
    request.wire.shell = "/bin/sh";
    request.wire.command = request.command.data;
    request.wire.directory = build_cache->build_directory;
    request.wire.variables = request.variables.items;
    request.wire.n_variables = request.variables.count;
    request.wire.nice = job->job_env.spec->nice;
    char *build = build_cache->build;
    job_sandbox_confine_one(&job->job_env.sandbox, WIRE__SANDBOX__USE__ONCE,
                            WIRE__MOUNT__KIND__WRITE, &(struct words){&build, 1, 0},
                            &request.sandbox, &request.wire);
    return runner_job_spawn(job, &request);
}

static void go_on(struct runner_job *job)
{
    if (job->build_state == BUILD_CACHE_READY)
        job_build_next(job);
    else if (job->build_state == BUILD_CACHE_BUSY)
        queue(job, claim);
    else if (job->build_state == BUILD_CACHE_FAILED || !start_compiler(job))
        give_up(job);
}

static void on_cache_done(uv_work_t *work, int status)
{
    (void)status;
    struct runner_job *job = work->data;
    struct runner *runner = job->runner;
    if (runner_job_is_wanted(job))
        go_on(job);
    runner_job_unref(job);
    runner_settle(runner);
}

void job_build_next(struct runner_job *job)
{
    struct job_env *job_env = &job->job_env;
    if (job_env->builds.count == job_env->spec->n_programs) {
        runner_job_populate(job);
        return;
    }
    deque_push_back(&job_env->builds,
                    build_cache_new(job_env->spec->programs[job_env->builds.count],
                                    job_env->sandbox.policy ? job_env->spec->owner : NULL));
    queue(job, claim);
}

static void blame(struct runner_job *job, const Wire__Result *result)
{
    struct buffer output = {0};
    if (result->err && result->err->path[0])
        file_read_all(result->err->path, OUTPUT_MAX_BYTES, &output);
    else if (result->err)
        buffer_add(&output, result->err->data.data, result->err->data.len);
    buffer_add_text(&output, result->trouble);
    build_cache_explain(current(job), buffer_text(&output), &job->error);
    buffer_free(&output);
}

void job_build_end_compiler(struct runner_job *job, const Wire__Result *result)
{
    if (runner_job_is_wanted(job) && result->kind == WIRE__RESULT__KIND__RAN &&
        !result_failed(result)) {
        queue(job, publish);
    } else if (runner_job_is_wanted(job)) {
        blame(job, result);
        give_up(job);
    }
    capture_remove_spools(result->out, result->err);
}
