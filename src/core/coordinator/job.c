#include "core/coordinator/job.h"

#include "core/coordinator/vote/ballot.h"
#include "wire/digest.h"
#include "wire/ending.h"
#include "wire/proto.h"

#include <stdlib.h>

/* A rough size: the lists of staged files can outweigh the arguments. */
enum { FILE_BYTES = 128 };

struct job *job_new(uint64_t id, const Wire__Job *spec)
{
    struct job *job = alloc_zeroed(1, sizeof *job);
    job->id = id;
    job->spec = proto_copy(spec);
    job->digest = digest_of_job(spec);
    return job;
}

struct job *job_revive(const Wire__Unfinished *state)
{
    const Wire__Mark *mark = state->mark;
    struct job *job = job_new(mark->job, state->spec);
    job->paused = mark->paused;
    job->cause = mark->cause;
    job->trouble = mark->trouble[0] ? alloc_string(mark->trouble) : NULL;
    job->sealed = state->sealed;
    job->total = job->last_task = state->last_task;
    job->halt = (struct halt){.tasks = state->tasks,
                              .succeeded = state->done,
                              .failed = state->failed,
                              .reached = state->spec->halt && ending_is_halt(mark->cause),
                              .deciding_status = mark->exit_status};
    return job;
}

static size_t bytes_of(const Wire__Task *task)
{
    return task->args.len + task->n_files * FILE_BYTES;
}

static void place(struct job *job, Wire__Task *task, bool first)
{
    if (!job->spec->together && (task->n_failed_on || task->losses >= JOB_SUSPECT_LOSSES)) {
        deque_push_back(&job->constrained, task);
        return;
    }
    job->window_bytes += bytes_of(task);
    (first ? deque_push_front : deque_push_back)(&job->window, task);
}

static uint32_t window_tasks(const struct job *job)
{
    return job->spec->function ? JOB_WINDOW_CALLS : JOB_WINDOW_TASKS;
}

void job_add(struct job *job, const Wire__Task *task)
{
    if (job->last_loaded == job->last_task && job->window.count < window_tasks(job) &&
        job->window_bytes < JOB_WINDOW_BYTES) {
        place(job, proto_copy(task), false);
        job->last_loaded = task->id;
    }
    job->last_task = task->id;
    job->halt.tasks++;
}

void job_refill(struct job *job, struct outbox *outbox)
{
    const bool low =
        job->window.count <= window_tasks(job) / 2 && job->window_bytes <= JOB_WINDOW_BYTES / 2;
    if (job->loading || job->last_loaded == job->last_task ||
        !(low || job->stretch_to > job->last_loaded))
        return;
    Wire__Load load = WIRE__LOAD__INIT;
    load.job = job->id;
    load.after_task = job->last_loaded;
    load.last_task = job->last_task;
    load.max_tasks = window_tasks(job) / 2;
    load.max_bytes = JOB_WINDOW_BYTES / 2;
    job->loading = true;
    job->stretch_to = 0;
    outbox_write(outbox, LEDGER_WRITE(LOAD, load, &load), true);
}

void job_loaded(struct job *job, const Wire__Loaded *loaded)
{
    job->loading = false;
    job->last_loaded = loaded->last_task;
    for (size_t i = 0; i < loaded->n_tasks; i++)
        place(job, proto_copy(loaded->tasks[i]), false);
}

uint32_t job_exit_status(const struct job *job)
{
    return job->trouble ? HALT_ERROR_STATUS : halt_exit_status(&job->halt, job->spec->halt);
}

void job_mark(const struct job *job, struct outbox *outbox, bool ended)
{
    Wire__Mark mark = WIRE__MARK__INIT;
    mark.job = job->id;
    mark.paused = job->paused && !ended;
    mark.cause = job->cause;
    mark.ended = ended;
    mark.exit_status = ended ? job_exit_status(job) : job->halt.deciding_status;
    if (job->trouble)
        mark.trouble = job->trouble;
    outbox_write(outbox, LEDGER_WRITE(MARK, mark, &mark), !job->attached);
}

void job_cut_short(struct job *job, struct outbox *outbox)
{
    if (job->sealed || job->trouble || job->cause != WIRE__ENDED__CAUSE__COMPLETE)
        return;
    job->trouble = alloc_string("the end of the list never came");
    job_mark(job, outbox, false);
}

/* Any other trouble stops the job, and so comes with a cause. */
bool job_is_cut_short(const struct job *job)
{
    return job->trouble && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

bool job_may_start(const struct job *job)
{
    return job->cause == WIRE__ENDED__CAUSE__COMPLETE && !job->paused &&
           (job->sealed || !job->spec->needs_total);
}

bool job_has_waiting(const struct job *job)
{
    return job->window.count || job->constrained.count;
}

bool job_is_all_lent(const struct job *job)
{
    return (job->sealed || job_is_cut_short(job)) && !job_has_waiting(job) &&
           job->last_loaded == job->last_task;
}

bool job_cause_kills(Wire__Ended__Cause cause)
{
    return cause == WIRE__ENDED__CAUSE__HALTED_NOW || cause == WIRE__ENDED__CAUSE__CANCELLED ||
           cause == WIRE__ENDED__CAUSE__BROKEN;
}

Wire__Task *job_take(struct job *job)
{
    Wire__Task *task = deque_pop_front(&job->window);
    if (task)
        job->window_bytes -= bytes_of(task);
    return task;
}

static Wire__Task *remove_by_id(struct deque *tasks, uint64_t id, uint32_t attempt)
{
    for (size_t i = 0; i < tasks->count; i++) {
        Wire__Task *task = deque_at(tasks, i);
        if (task->id == id && task->attempt == attempt) {
            deque_remove(tasks, task);
            return task;
        }
    }
    return NULL;
}

Wire__Task *job_take_by_id(struct job *job, uint64_t id, uint32_t attempt)
{
    Wire__Task *task = remove_by_id(&job->window, id, attempt);
    if (!task)
        return remove_by_id(&job->constrained, id, attempt);
    job->window_bytes -= bytes_of(task);
    return task;
}

void job_put_back(struct job *job, Wire__Task *task)
{
    place(job, task, true);
}

bool job_is_over(const struct job *job)
{
    const bool exhausted = (job_is_all_lent(job) && job->ballots.count == 0) ||
                           (job_is_cut_short(job) && (job->spec->needs_total || job->staged_job));
    /* An answer that came after its end could be taken for that of a retry. */
    return job->loans.count == 0 && !job->on_probation.count && !job->loading &&
           (exhausted || job->cause != WIRE__ENDED__CAUSE__COMPLETE);
}

void job_free(void *pointer)
{
    struct job *job = pointer;
    if (!job)
        return;
    proto_free(job->spec);
    deque_free(&job->window, proto_free);
    deque_free(&job->constrained, proto_free);
    gang_result_free(&job->gang_result);
    buffer_free(&job->steal_peers);
    deque_free(&job->ballots, ballot_free);
    map_free(&job->loans, loan_free);
    deque_free(&job->mailing, NULL);
    deque_free(&job->on_probation, NULL);
    unstored_free(&job->unstored);
    map_free(&job->job_workers, job_worker_free);
    free(job->trouble);
    free(job);
}
