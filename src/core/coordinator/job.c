#include "core/coordinator/job.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/loan_batch.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/steer/halt.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "wire/digest.h"
#include "wire/overrides.h"
#include "wire/proto.h"
#include "wire/range.h"

#include <assert.h>
#include <stdlib.h>

static struct job *make(struct coordinator *coordinator, uint64_t id, const Wire__Job *spec,
                        uint64_t last_loaded, uint64_t last_task, const Wire__Steering *steering)
{
    struct job *job = alloc_zeroed(1, sizeof *job);
    job->coordinator = coordinator;
    job->id = id;
    job->spec = proto_copy(spec);
    job->share = share_acquire(coordinator, spec->owner);
    job->digest = digest_of_job(spec);
    steering_recover(job, steering);
    predecessors_init(job, steering);
    task_queue_init(job, last_loaded, last_task);
    return job;
}

struct job *job_new(struct coordinator *coordinator, uint64_t id, const Wire__Job *spec)
{
    return make(coordinator, id, spec, 0, 0, NULL);
}

struct job *job_new_attached(struct coordinator *coordinator, uint64_t id, const Wire__Job *spec,
                             uint64_t last_task)
{
    struct job *job = make(coordinator, id, spec, last_task, last_task, NULL);
    job->attached = true;
    return job;
}

struct job *job_revive(struct coordinator *coordinator, const Wire__Unfinished *state,
                       bool recovered)
{
    const Wire__Mark *mark = state->mark;
    struct job *job =
        make(coordinator, mark->job, state->spec, 0, state->last_task, mark->steering);
    job->former_id = state->former_id;
    job->recovered = recovered;
    task_queue_hold(job, state->last_loaded);
    job->paused = mark->paused;
    job->cause = mark->cause;
    job->trouble = mark->trouble[0] ? alloc_string(mark->trouble) : NULL;
    job->sealed = state->sealed;
    job->total = state->last_task;
    for (size_t i = 0; i < state->n_keys; i++)
        dependencies_add_key(&job->dependencies, state->keys[i], state->key_tasks[i]);
    halt_recover(&job->halt, state);
    return job;
}

static void touch_one(struct job *job)
{
    if (job && !job->touched) {
        job->touched = true;
        deque_push_back(&job->coordinator->touched, job);
    }
}

void job_touch(struct job *job)
{
    touch_one(job);
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++)
        touch_one(job->staged_job->stages[i].job);
}

void job_set_staged_job(struct job *job, struct staged_job *staged_job)
{
    assert(job->spec->stage && !job->staged_job);
    job->staged_job = staged_job;
}

void job_add(struct job *job, const Wire__Task *task)
{
    task_queue_add(job, task);
    halt_add_tasks(&job->halt, range_count(task));
}

void job_take_offer(struct job *job, struct outbox *outbox, const Wire__Offer *offer)
{
    assert(!job->sealed);
    const uint64_t stride =
        offer->n_tasks && offer->tasks[0]->count ? JOB_WINDOW_RANGED_TASKS : JOB_WINDOW_TASKS;
    const uint64_t windows = job->queue.last_task / stride;
    for (size_t i = 0; i < offer->n_tasks; i++)
        job_add(job, offer->tasks[i]);
    halt_note_earlier_failures(&job->halt, offer->earlier_failures);
    job->sealed = offer->seal;
    job->total = offer->total;
    job_touch(job);
    /* A client waits for this commit when it is far ahead of the workers, or about to leave.
     * Tasks that run by the thousand bring it that far in less time than a commit waits. */
    const bool urgent = windows != job->queue.last_task / stride || job->spec->open ||
                        !task_queue_is_loaded(&job->queue) || (offer->seal && !job->attached) ||
                        job->staged_job;
    outbox_write(outbox, LEDGER_WRITE(OFFER, offer, proto_borrow(offer)), urgent);
}

void job_seal(struct job *job, struct outbox *outbox)
{
    Wire__Offer seal = WIRE__OFFER__INIT;
    seal.job = job->id;
    seal.seal = job->sealed = true;
    seal.total = job->total = job->queue.last_task;
    job_touch(job);
    outbox_write(outbox, LEDGER_WRITE(OFFER, offer, &seal), job->spec->open);
}

void job_unseal(struct job *job, struct outbox *outbox)
{
    Wire__Offer unseal = WIRE__OFFER__INIT;
    unseal.job = job->id;
    job->sealed = false;
    job_touch(job);
    outbox_write(outbox, LEDGER_WRITE(OFFER, offer, &unseal), true);
}

void job_set_hosts_complete(struct job *job)
{
    job->hosts_complete = true;
    job_touch(job);
}

void job_set_paused(struct coordinator *coordinator, struct job *job, bool paused)
{
    job->paused = paused;
    job_mark(job, coordinator->outbox, false);
    if (paused)
        recall_job(coordinator, job, false, false);
}

void job_stop(struct coordinator *coordinator, struct job *job, Wire__Ended__Cause cause)
{
    if (job_cause_kills(cause) || job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        job->cause = cause;
    job_mark(job, coordinator->outbox, false);
    recall_job(coordinator, job, job_cause_kills(job->cause), false);
}

void job_fail(struct coordinator *coordinator, struct job *job, const char *trouble)
{
    if (!job->trouble)
        job->trouble = alloc_string(trouble);
    job_stop(coordinator, job, WIRE__ENDED__CAUSE__BROKEN);
}

uint32_t job_exit_status(const struct job *job)
{
    return job->trouble ? HALT_ERROR_STATUS : halt_exit_status(&job->halt, job->spec->halt);
}

void job_mark(struct job *job, struct outbox *outbox, bool ended)
{
    job_touch(job);
    Wire__Mark mark = WIRE__MARK__INIT;
    mark.job = job->id;
    mark.paused = job->paused && !ended;
    mark.cause = job->cause;
    mark.ended = ended;
    mark.exit_status = ended ? job_exit_status(job) : job->halt.deciding_status;
    if (job->trouble)
        mark.trouble = job->trouble;
    Wire__Overrides overrides = overrides_of(job->spec, job->steering.changed);
    Wire__Steering steering = WIRE__STEERING__INIT;
    steering.overrides = overrides.changed ? &overrides : NULL;
    steering.cancelled = job->steering.cancelled.items;
    steering.n_cancelled = job->steering.cancelled.count;
    steering.last_cancelled = job->steering.last_cancelled;
    steering.met = job->predecessors.met;
    steering.n_met = job->predecessors.met_count;
    mark.steering = steering.overrides || steering.n_cancelled || steering.n_met ? &steering : NULL;
    outbox_write(outbox, LEDGER_WRITE(MARK, mark, &mark), !job->attached);
}

void job_cut_short(struct job *job, struct outbox *outbox)
{
    if (job->sealed || job->spec->open || job->trouble ||
        job->cause != WIRE__ENDED__CAUSE__COMPLETE)
        return;
    job->trouble = alloc_string("the end of the list never came");
    job_mark(job, outbox, false);
}

void job_await_list(struct job *job, struct outbox *outbox)
{
    if (!job_is_cut_short(job))
        return;
    free(job->trouble);
    job->trouble = NULL;
    job_mark(job, outbox, false);
}

/* Any other trouble stops the job, and so comes with a cause. */
bool job_is_cut_short(const struct job *job)
{
    return job->trouble && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

bool job_may_start(const struct job *job)
{
    return job->cause == WIRE__ENDED__CAUSE__COMPLETE && !job->paused && !job->predecessors.unmet &&
           (job->sealed || !job->spec->needs_total);
}

bool job_is_at_cap(const struct job *job)
{
    if (!job->spec->max_running)
        return false;
    uint64_t lent = job->loans.by_lease.count;
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++) {
        const struct job *other = job->staged_job->stages[i].job;
        lent += other && other != job ? other->loans.by_lease.count : 0;
    }
    return lent >= job->spec->max_running;
}

bool job_is_all_lent(const struct job *job)
{
    return (job->sealed || job_is_cut_short(job)) && !task_queue_has_tasks(&job->queue) &&
           task_queue_is_loaded(&job->queue) && !dependencies_hold_any(job);
}

bool job_awaits_client(const struct job *job)
{
    return job->spec->graph && !job->attached && !job->sealed &&
           !task_queue_has_tasks(&job->queue) && task_queue_is_loaded(&job->queue) &&
           !dependencies_hold_any(job) && !job->loans.ahead;
}

bool job_cause_kills(Wire__Ended__Cause cause)
{
    return cause == WIRE__ENDED__CAUSE__HALTED_NOW || cause == WIRE__ENDED__CAUSE__CANCELLED ||
           cause == WIRE__ENDED__CAUSE__BROKEN;
}

bool job_is_over(const struct job *job)
{
    const bool exhausted =
        (job_is_all_lent(job) && job->ballots.list.count == 0 && !job->predecessors.unmet) ||
        (job_is_cut_short(job) && (job->spec->needs_total || job->staged_job));
    /* An answer that came after its end could be taken for that of a retry. */
    return job->loans.by_lease.count == 0 && !job->probation.job_workers.count &&
           !job->queue.loading && !job->retries.awaits_ledger && !job->predecessors.asking &&
           !job->flow_queue.asking && (exhausted || job->cause != WIRE__ENDED__CAUSE__COMPLETE);
}

void job_free(void *pointer)
{
    struct job *job = pointer;
    if (!job)
        return;
    task_queue_free(job);
    dependencies_free(&job->dependencies);
    flow_queue_free(&job->flow_queue);
    proto_free(job->spec);
    gang_result_free(&job->gang_result);
    steal_peers_free(&job->steal_peers);
    ballots_free(&job->ballots);
    loans_free(&job->loans);
    loan_batch_free(&job->loan_batch);
    probation_free(&job->probation);
    unstored_free(&job->unstored);
    spans_free(&job->steering.cancelled);
    spans_free(&job->steering.recalled);
    takeover_free(&job->takeover);
    predecessors_free(&job->predecessors);
    map_free(&job->job_workers, job_worker_free);
    free(job->trouble);
    free(job);
}
