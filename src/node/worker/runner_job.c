#include "node/worker/runner_job.h"

#include "base/text.h"
#include "host/guardian/capture.h"
#include "node/worker/job_build.h"
#include "node/worker/running_task.h"
#include "node/worker/share_hint.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_COMPLAINT_BYTES = 200 };

static void remove_files(uv_work_t *work)
{
    struct runner_job *job = work->data;
    job_env_remove_files(&job->job_env, job->runner->parts.store);
}

static void on_files_removed(uv_work_t *work, int status)
{
    (void)status;
    struct runner_job *job = work->data;
    job_env_free(&job->job_env);
    free(job);
}

void runner_job_unref(void *pointer)
{
    struct runner_job *job = pointer;
    const struct runner *runner = job->runner;
    assert(job->ref_count > 0);
    if (--job->ref_count > 0)
        return;
    if (job->fetch && !runner->stopped)
        blob_transfer_release(job->fetch);
    if (job->job_env.remote && !runner->stopped) {
        uv_queue_work(runner->parts.loop, &job->work, remove_files, on_files_removed);
        return;
    }
    job_env_remove_files(&job->job_env, NULL);
    on_files_removed(&job->work, 0);
}

bool runner_job_is_wanted(const struct runner_job *job)
{
    return !job->runner->stopped && map_get(&job->runner->jobs, job->id) == job;
}

void runner_job_answer(const struct runner_job *job, bool ready)
{
    runner_answer(job->runner, (struct event){EVENT_PREPARED, .prepared.job = job->id}, NULL,
                  ready ? NULL : job->error.text);
}

bool runner_job_spawn(struct runner_job *job, struct spawn_request *request)
{
    struct runner *runner = job->runner;
    uint32_t slot = RUNNER_FIRST_SETUP_SLOT;
    while (map_get(&runner->running_tasks, slot))
        slot++;
    const bool sent = runner_send(running_task_new(job, slot), request, &job->error);
    if (!sent)
        running_task_free(map_take(&runner->running_tasks, slot));
    spawn_request_free(request);
    return sent;
}

static void run_setup(struct runner_job *job)
{
    if (!job->job_env.spec->setup[0]) {
        runner_job_answer(job, job_env_finish(&job->job_env, NULL, &job->error));
        return;
    }
    struct spawn_request request;
    spawn_request_for_setup(&request, &job->runner->site, &job->job_env);
    if (job->env_ready)
        request.wire.environment_path = job->job_env.environment_path;
    if (!runner_job_spawn(job, &request))
        runner_job_answer(job, false);
}

static void populate(uv_work_t *work)
{
    struct runner_job *job = work->data;
    job->env_ready = job_env_populate(&job->job_env, job->runner->parts.store, &job->error);
}

static void on_populated(uv_work_t *work, int status)
{
    (void)status;
    struct runner_job *job = work->data;
    struct runner *runner = job->runner;
    if (runner_job_is_wanted(job) && job->env_ready)
        run_setup(job);
    else if (runner_job_is_wanted(job))
        runner_job_answer(job, false);
    runner_job_unref(job);
    runner_settle(runner);
}

void runner_job_populate(struct runner_job *job)
{
    job->ref_count++;
    uv_queue_work(job->runner->parts.loop, &job->work, populate, on_populated);
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    struct runner_job *job = context;
    if (error) {
        job_env_explain_fetch(&job->job_env, NULL, fetch, error, &job->error);
        runner_job_answer(job, false);
        runner_settle(job->runner);
        return;
    }
    job_build_next(job);
}

static void fetch_files(struct runner_job *job)
{
    struct deque blobs = {0};
    blobs_of_job(job->job_env.spec, &blobs);
    job->fetch = blob_transfer_fetch_list(job->runner->parts.blob_transfer, COORDINATOR_NODE,
                                          &blobs, true, on_fetched, job);
}

/* --no-sandbox is for tasks. A user's --compare would run beside the key of the pool's authority.
 */
static bool confine(struct runner_job *job)
{
    const struct sandbox_policy *policy = job->runner->sandbox_policy;
    struct job_env *job_env = &job->job_env;
    if (!policy)
        return !job_env->spec->confined ||
               fail(&job->error, "this node cannot confine a user's tasks");
    if (job_env->spec->confined && policy->never && !job->compared)
        job_env->node_socket = policy->node_socket;
    else if (job_env->spec->confined || policy->always)
        job_env->sandbox.policy = policy;
    return true;
}

void runner_job_prepare(struct runner *runner, uint64_t id, const Wire__Job *spec,
                        const struct words *compared)
{
    /* An answer that is still to be weighed must not touch the user's files. */
    const bool remote = !runner->parts.beside_client || quorum_of(spec) > 1;
    struct runner_job *job = alloc_zeroed(1, sizeof *job);
    *job = (struct runner_job){
        .runner = runner, .id = id, .ref_count = 1, .compared = compared, .work.data = job};
    map_put(&runner->jobs, id, job);
    if (!job_env_open(&job->job_env, spec, remote, &job->error) || !confine(job)) {
        runner_job_answer(job, false);
        return;
    }
    if (!remote && (spec->setup[0] || spec->n_programs))
        job->job_env.environment_path =
            alloc_format("%s/environment-%" PRIu64, runner->site.spool, ++runner->prepared);
    if (remote)
        fetch_files(job);
    else if (spec->n_programs)
        job_build_next(job);
    else
        run_setup(job);
}

static void repeat_setup_output(struct runner *runner, const Wire__Output *output)
{
    if (!output)
        return;
    const int size = (int)output->data.len;
    const char *bytes = (const char *)output->data.data;
    char *text =
        size ? alloc_format("--setup: %.*s", size - (bytes[size - 1] == '\n'), bytes)
             : alloc_format("--setup wrote %" PRIu64 " bytes, too many to show", output->size);
    runner->hooks.warn(runner->hooks.context, text);
    free(text);
}

/* The user of a remote job does not see this node's log, so is told the last line. */
static void explain_setup(struct runner_job *job, const Wire__Result *result)
{
    struct buffer shown = {0};
    if (job->job_env.remote && result->err && result->err->data.len) {
        char *text = alloc_bytes(result->err->data.data, result->err->data.len);
        size_t size = strlen(text);
        while (size && text[size - 1] == '\n')
            text[--size] = '\0';
        const char *newline = strrchr(text, '\n');
        text_add_printable(&shown, newline ? newline + 1 : text, SHOWN_COMPLAINT_BYTES);
        free(text);
    }
    error_format(&job->error, "--setup failed with status %" PRIu32 "%s%s", result_status(result),
                 shown.size ? ": " : "", buffer_text(&shown));
    buffer_free(&shown);
}

static void find_lacking_share(uv_work_t *work)
{
    struct runner_job *job = work->data;
    Wire__Result *result = job->failed_setup;
    share_hint_add(&job->job_env, job->runner->site.node_name, job->job_env.spec->setup, false,
                   result);
    if (result->trouble[0])
        error_wrap(&job->error, "%s; %s", job->error.text, result->trouble);
    proto_free(result);
    job->failed_setup = NULL;
    job->env_ready = false;
}

static void finish(uv_work_t *work)
{
    struct runner_job *job = work->data;
    job->env_ready = job_env_finish(&job->job_env, job->runner->parts.store, &job->error);
}

static void on_finished(uv_work_t *work, int status)
{
    (void)status;
    struct runner_job *job = work->data;
    struct runner *runner = job->runner;
    if (runner_job_is_wanted(job))
        runner_job_answer(job, job->env_ready);
    runner_job_unref(job);
    runner_settle(runner);
}

void runner_job_end_setup(struct runner_job *job, const Wire__Result *result)
{
    if (job->build_state == BUILD_CACHE_COMPILE) {
        job_build_end_compiler(job, result);
        return;
    }
    repeat_setup_output(job->runner, result->out);
    repeat_setup_output(job->runner, result->err);
    capture_remove_spools(result->out, result->err);
    if (!runner_job_is_wanted(job))
        return;
    if (!result->trouble[0] && !result_failed(result)) {
        job->ref_count++;
        uv_queue_work(job->runner->parts.loop, &job->work, finish, on_finished);
        return;
    }
    if (result->trouble[0])
        error_format(&job->error, "--setup failed: %s", result->trouble);
    else
        explain_setup(job, result);
    if (result->trouble[0] || !job->job_env.sandbox.policy) {
        runner_job_answer(job, false);
        return;
    }
    job->failed_setup = proto_copy(result);
    job->ref_count++;
    uv_queue_work(job->runner->parts.loop, &job->work, find_lacking_share, on_finished);
}

/* The core forgets a job only once its attempts have ended, but --setup may still run. */
void runner_job_forget(struct runner *runner, uint64_t id)
{
    struct runner_job *job = map_take(&runner->jobs, id);
    size_t cursor = 0;
    for (struct running_task *running; (running = map_next(&runner->running_tasks, &cursor));)
        if (running->job == job && running->phase == RUNNING_TASK_ORDERED)
            running_task_kill(running, WIRE__ORDER__KIND__KILL);
    runner_job_unref(job);
}
