#include "node/worker/runner_stage.h"

#include "store/export.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

/* Each try fetches what the one before missed, so a third is rare. */
enum { MAX_TRIES = 4 };

Wire__Result *runner_unstarted(bool broken, const char *trouble)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = broken ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RAN;
    result.exit_code = RESULT_NOT_RUN;
    result.trouble = proto_borrow(trouble);
    return proto_copy(&result);
}

/* Of the other running tasks whose files are in place, and perhaps of those whose files are
 * arriving. */
static size_t count_others(const struct running_task *running_task, bool or_arriving)
{
    size_t count = 0;
    size_t cursor = 0;
    for (const struct running_task *other;
         (other = map_next(&running_task->job->runner->running_tasks, &cursor));)
        count +=
            other != running_task && other->task &&
            (other->phase != RUNNING_TASK_FETCHING || (or_arriving && !other->task_files.waiting));
    return count;
}

static void drop_fetch(struct running_task *running_task)
{
    blob_transfer_release(running_task->fetch);
    running_task->fetch = NULL;
}

static void wait_for_room(struct running_task *running_task)
{
    drop_fetch(running_task);
    running_task->phase = RUNNING_TASK_FETCHING;
    running_task->task_files.waiting = true;
}

static void recover(struct running_task *running_task)
{
    struct task_files *task_files = &running_task->task_files;
    /* The members of a group would wait for each other for ever. */
    const bool can_wait =
        !running_task->job->job_env.spec->together && count_others(running_task, true);
    if (task_files->fault == TASK_FILES_NO_ROOM && can_wait) {
        wait_for_room(running_task);
    } else if ((task_files->fault == TASK_FILES_NO_ROOM || task_files->fault == TASK_FILES_LOST) &&
               ++task_files->failed_tries < MAX_TRIES) {
        runner_stage_begin(running_task);
    } else {
        const bool broken =
            task_files->fault != TASK_FILES_TASK && task_files->fault != TASK_FILES_SOURCE;
        running_task->result = runner_unstarted(broken, task_files->error->text);
        if (task_files->fault ==
            TASK_FILES_SOURCE) /* or it would seem that this host lacks the program */
            running_task->result->exit_code = EXIT_FAILURE;
        runner_task_proceed(running_task, NULL);
    }
}

static void set(uv_work_t *work)
{
    struct running_task *running_task = work->data;
    const struct runner_job *job = running_task->job;
    const struct template_values values = spawn_request_values(&job->job_env, &running_task->start);
    task_files_stage_in(&running_task->task_files, &job->job_env, job->runner->parts.store,
                        running_task->task, &values);
}

static void on_set(uv_work_t *work, int status)
{
    (void)status;
    struct running_task *running_task = work->data;
    struct runner *runner = running_task->job->runner;
    if (runner->stopped)
        return;
    if (running_task->killed)
        running_task->result = runner_unstarted(false, "");
    if (running_task->result || running_task->task_files.fault == TASK_FILES_READY)
        runner_task_proceed(running_task, NULL);
    else
        recover(running_task);
    runner_settle(runner);
}

static bool has_large_file(Wire__File *const *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (files[i]->blob && files[i]->blob->size >= EXPORT_REUSE_BYTES)
            return true;
    return false;
}

/* Short tasks are staged far ahead of their start, and each would need a large file of its own. */
static bool is_too_early(const struct running_task *running_task)
{
    const struct job_env *job_env = &running_task->job->job_env;
    return running_task->start.queued &&
           count_others(running_task, false) >= running_task->start.slots &&
           (has_large_file(job_env->spec->basefiles, job_env->spec->n_basefiles) ||
            has_large_file(job_env->made_files.files, job_env->made_files.count));
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    struct running_task *running_task = context;
    struct runner *runner = running_task->job->runner;
    if (error) {
        static const enum task_files_fault faults[] = {[FETCH_SOURCE] = TASK_FILES_SOURCE,
                                                       [FETCH_LINK] = TASK_FILES_NODE,
                                                       [FETCH_DISK] = TASK_FILES_NO_ROOM};
        struct error why;
        job_env_explain_fetch(&running_task->job->job_env, running_task->task, fetch, error, &why);
        task_files_fail(&running_task->task_files, faults[blob_transfer_cause(fetch)], &why);
        recover(running_task);
        runner_settle(runner);
    } else if (is_too_early(running_task)) {
        running_task->task_files.waiting = true;
    } else {
        running_task->phase = RUNNING_TASK_SETTING;
        uv_queue_work(runner->parts.loop, &running_task->work, set, on_set);
    }
}

void runner_stage_begin(struct running_task *running_task)
{
    const Wire__Task *task = running_task->task;
    struct deque blobs = {0};
    /* The job's files were fetched when it came, and are asked for again only after a miss. */
    if (running_task->task_files.failed_tries && running_task->job->job_env.away)
        blobs_of_job(running_task->job->job_env.spec, &blobs);
    blobs_of_task(task, &blobs);
    struct fetch *fetch =
        blob_transfer_fetch_list(running_task->job->runner->parts.blob_transfer, COORDINATOR_NODE,
                                 &blobs, true, on_fetched, running_task);
    drop_fetch(running_task);
    running_task->fetch = fetch;
    running_task->phase = RUNNING_TASK_FETCHING;
    running_task->task_files.waiting = false;
    /* Only the coordinator has a block of a stream, but other tasks may share a file. */
    blob_transfer_suggest(fetch, task->origin || task->n_files ? task->origin : COORDINATOR_NODE);
}

void runner_stage_wake(struct runner *runner)
{
    while (!runner->stopped) {
        struct running_task *oldest = NULL;
        size_t cursor = 0;
        for (struct running_task *running_task;
             (running_task = map_next(&runner->running_tasks, &cursor));)
            if (running_task->task_files.waiting && running_task->phase == RUNNING_TASK_FETCHING &&
                (!oldest || running_task->task->lease < oldest->task->lease))
                oldest = running_task;
        if (!oldest)
            return;
        runner_stage_begin(oldest);
    }
}
