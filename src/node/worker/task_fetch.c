#include "node/worker/task_fetch.h"

#include "node/worker/running_task.h"
#include "wire/blobs.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

/* Each try fetches what the one before missed, so a fourth is rare. */
enum { MAX_TRIES = 5 };

/* Of the other running tasks whose files are in place, and perhaps of those whose files are
 * arriving. */
static size_t count_others(const struct running_task *running, bool or_arriving)
{
    size_t count = 0;
    size_t cursor = 0;
    for (const struct running_task *other;
         (other = map_next(&running->job->runner->running_tasks, &cursor));)
        count += other != running && other->task &&
                 (other->phase != RUNNING_TASK_FETCHING || (or_arriving && !other->files.waiting));
    return count;
}

static void drop_fetch(struct running_task *running)
{
    blob_transfer_release(running->fetch);
    running->fetch = NULL;
}

static void wait_for_room(struct running_task *running)
{
    drop_fetch(running);
    running->phase = RUNNING_TASK_FETCHING;
    running->files.waiting = true;
}

static void recover(struct running_task *running)
{
    struct task_files *task_files = &running->files;
    /* The members of a group would wait for each other for ever. */
    const bool can_wait = !running->job->job_env.spec->together && count_others(running, true);
    if (task_files->fault == TASK_FILES_LOST)
        running->job->shares_no_files = true;
    if (task_files->fault == TASK_FILES_NO_ROOM && can_wait) {
        wait_for_room(running);
    } else if ((task_files->fault == TASK_FILES_NO_ROOM || task_files->fault == TASK_FILES_LOST) &&
               ++task_files->failed_tries < MAX_TRIES) {
        task_fetch_begin(running);
    } else {
        /* A worker beside its client has no cache to blame: it reads the user's own files. */
        if (task_files->fault == TASK_FILES_LOST && !running->job->job_env.remote)
            task_files->fault = TASK_FILES_SOURCE;
        const bool broken =
            task_files->fault != TASK_FILES_TASK && task_files->fault != TASK_FILES_SOURCE;
        running->result = running_task_unstarted(broken, task_files->error->text);
        if (task_files->fault ==
            TASK_FILES_SOURCE) /* or it would seem that this host lacks the program */
            running->result->exit_code = EXIT_FAILURE;
        running_task_proceed(running, NULL);
    }
}

static void stage_in(uv_work_t *work)
{
    struct running_task *running = work->data;
    const struct runner_job *job = running->job;
    const struct template_values values = spawn_request_values(&job->job_env, &running->start);
    task_files_stage_in(&running->files, &job->job_env, job->runner->parts.store, running->task,
                        &values);
}

static void on_staged_in(uv_work_t *work, int status)
{
    (void)status;
    struct running_task *running = work->data;
    struct runner *runner = running->job->runner;
    if (runner->stopped)
        return;
    if (running->killed)
        running->result = running_task_unstarted(false, "");
    if (running->result || running->files.fault == TASK_FILES_READY)
        running_task_proceed(running, NULL);
    else
        recover(running);
    runner_settle(runner);
}

/* Short tasks are staged far ahead of their start, and each would need files of its own. */
static bool is_too_early(const struct running_task *running)
{
    const struct job_env *job_env = &running->job->job_env;
    return running->start.lanes && count_others(running, false) >= running->start.slots &&
           (tree_is_reused(job_env->spec->basefiles, job_env->spec->n_basefiles) ||
            tree_is_reused(job_env->made_files.files, job_env->made_files.count) ||
            tree_is_reused(running->task->files, running->task->n_files));
}

static void begin_staging(struct running_task *running)
{
    running->files.waiting = false;
    running->phase = RUNNING_TASK_STAGING_IN;
    uv_queue_work(running->job->runner->parts.loop, &running->work, stage_in, on_staged_in);
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    struct running_task *running = context;
    struct runner *runner = running->job->runner;
    if (error) {
        static const enum task_files_fault faults[] = {[FETCH_SOURCE] = TASK_FILES_SOURCE,
                                                       [FETCH_LINK] = TASK_FILES_NODE,
                                                       [FETCH_DISK] = TASK_FILES_NO_ROOM};
        struct error why;
        job_env_explain_fetch(&running->job->job_env, running->task, fetch, error, &why);
        task_files_fail(&running->files, faults[blob_transfer_cause(fetch)], &why);
        recover(running);
        runner_settle(runner);
    } else if (is_too_early(running)) {
        running->files.waiting = true;
    } else {
        begin_staging(running);
    }
}

/* Whether staging is likely to find the submitter's files on a file system that this node shares.
 */
static bool expects_shared_files(const struct running_task *running)
{
    return flow_of(running->task) && job_env_shared_directory(&running->job->job_env) &&
           !running->job->shares_no_files;
}

void task_fetch_begin(struct running_task *running)
{
    const Wire__Task *task = running->task;
    struct deque blobs = {0};
    /* The job's files were fetched when it came, and are asked for again only after a miss. */
    if (running->files.failed_tries && running->job->job_env.remote)
        blobs_of_job(running->job->job_env.spec, &blobs);
    Wire__Task fetched = *task;
    fetched.n_files = expects_shared_files(running) ? 0 : task->n_files;
    blobs_of_inputs(&fetched, &blobs);
    struct fetch *fetch =
        blob_transfer_fetch_list(running->job->runner->parts.blob_transfer, COORDINATOR_NODE,
                                 &blobs, true, on_fetched, running);
    /* Staging checks each file that it uses. */
    if (!running->files.failed_tries)
        blob_transfer_assume_unchanged(fetch);
    drop_fetch(running);
    running->fetch = fetch;
    running->phase = RUNNING_TASK_FETCHING;
    running->files.waiting = false;
    /* Only the coordinator has a block of a stream, but other tasks may share a file. */
    if (!flow_of(task))
        blob_transfer_suggest(fetch,
                              task->origin || task->n_files ? task->origin : COORDINATOR_NODE);
}

void task_fetch_wake(struct runner *runner)
{
    while (!runner->stopped) {
        struct running_task *oldest = NULL;
        size_t cursor = 0;
        for (struct running_task *running; (running = map_next(&runner->running_tasks, &cursor));)
            if (running->files.waiting && running->phase == RUNNING_TASK_FETCHING &&
                (!oldest || running->task->lease < oldest->task->lease) &&
                !(running->fetch && is_too_early(running)))
                oldest = running;
        if (!oldest)
            return;
        /* One that came too early still has its blobs. */
        (oldest->fetch ? begin_staging : task_fetch_begin)(oldest);
    }
}
