/* Makes a job's programs ready, one after another. The compiler runs under the guardian, so it is
 * paused and killed as a task is. */
#include "node/worker/runner_state.h"

#include "base/file.h"
#include "host/guardian/capture.h"
#include "input/template/quote.h"
#include "wire/result.h"

#include <stdlib.h>

enum { BUSY_NAP_MS = 20, OUTPUT_MAX_BYTES = 16 << 20 };

static struct build_cache *current(const struct runner_job *job)
{
    const struct deque *forges = &job->job_env.forges;
    return deque_at(forges, forges->count - 1);
}

/* It naps rather than waits for the lock, so that the thread is soon free for other work. */
static void claim(uv_work_t *work)
{
    struct runner_job *job = work->data;
    const struct runner *runner = job->runner;
    job->forged = build_cache_claim(current(job), job->job_env.away ? runner->parts.store : NULL,
                                    runner->site.spool, &job->error);
    if (job->forged == BUILD_CACHE_BUSY)
        uv_sleep(BUSY_NAP_MS);
}

static void publish(uv_work_t *work)
{
    struct runner_job *job = work->data;
    job->forged =
        build_cache_publish(current(job), &job->error) ? BUILD_CACHE_READY : BUILD_CACHE_FAILED;
}

static void on_forged(uv_work_t *work, int status);

static void queue(struct runner_job *job, uv_work_cb step)
{
    job->holders++;
    uv_queue_work(job->runner->parts.loop, &job->work, step, on_forged);
}

/* The entry goes at once, since other jobs may be waiting for its lock. */
static void give_up(struct runner_job *job)
{
    build_cache_free(deque_pop_back(&job->job_env.forges));
    runner_job_answer(job, false);
}

/* In the node's own environment, where the compiler was found. */
static bool start_compiler(struct runner_job *job)
{
    const struct build_cache *build_cache = current(job);
    struct spawn_request spawn_request = {.wire = WIRE__ORDER__INIT};
    for (size_t i = 0; i < build_cache->command.count; i++) {
        buffer_add_text(&spawn_request.command, i ? " " : "");
        quote_word(&spawn_request.command, build_cache->command.items[i]);
    }
    words_adopt(&spawn_request.variables, alloc_format("TMPDIR=%s", build_cache->build));
    words_add(&spawn_request.variables, "LC_ALL=C"); /* for build_cache_blame() */
    spawn_request.wire.shell = "/bin/sh";
    spawn_request.wire.command = spawn_request.command.data;
    spawn_request.wire.directory = build_cache->build_directory;
    spawn_request.wire.variables = spawn_request.variables.items;
    spawn_request.wire.n_variables = spawn_request.variables.count;
    spawn_request.wire.nice = job->job_env.spec->nice;
    return runner_job_spawn_request(job, &spawn_request);
}

static void go_on(struct runner_job *job)
{
    if (job->forged == BUILD_CACHE_READY)
        runner_build_next(job);
    else if (job->forged == BUILD_CACHE_BUSY)
        queue(job, claim);
    else if (job->forged == BUILD_CACHE_FAILED || !start_compiler(job))
        give_up(job);
}

static void on_forged(uv_work_t *work, int status)
{
    (void)status;
    struct runner_job *job = work->data;
    struct runner *runner = job->runner;
    if (runner_job_is_wanted(job))
        go_on(job);
    runner_job_let_go(job);
    runner_settle(runner);
}

void runner_build_next(struct runner_job *job)
{
    struct job_env *job_env = &job->job_env;
    if (job_env->forges.count == job_env->spec->n_programs) {
        runner_job_furnish(job);
        return;
    }
    deque_push_back(&job_env->forges,
                    build_cache_new(job_env->spec->programs[job_env->forges.count]));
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
    build_cache_blame(current(job), buffer_text(&output), &job->error);
    buffer_free(&output);
}

void runner_build_end_compiler(struct runner_job *job, const Wire__Result *result)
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
