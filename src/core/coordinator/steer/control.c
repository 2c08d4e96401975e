#include "core/coordinator/steer/control.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/steer/withdrawal.h"
#include "core/coordinator/submitter.h"
#include "wire/proto.h"

#include <string.h>

static bool names_submitter(Wire__Steer__Action action)
{
    return action == WIRE__STEER__ACTION__REJOIN || action == WIRE__STEER__ACTION__REOPEN ||
           action == WIRE__STEER__ACTION__REOPEN_FAILED;
}

/* Each returns why it refuses, or NULL. */

static const char *steer_ended_job(struct coordinator *coordinator, uint64_t from,
                                   const Wire__Steer *steer)
{
    if (steer->job == 0 || steer->job > coordinator->last_job)
        return "there is no such job";
    if (map_get(&coordinator->reviving, steer->job))
        return "the job is being retried";
    if (steer->action == WIRE__STEER__ACTION__REMOVE) {
        outbox_write(coordinator->outbox, LEDGER_WRITE(REMOVE, remove, steer->job), true);
    } else if (steer->action == WIRE__STEER__ACTION__RETRY) {
        coordinator_revive(coordinator, steer->job,
                           LEDGER_WRITE(RETRY, retry, proto_borrow(steer)));
    } else if (names_submitter(steer->action)) {
        Wire__Reopen reopen = WIRE__REOPEN__INIT;
        reopen.job = steer->job;
        reopen.action = steer->action;
        reopen.submitter = from;
        coordinator_revive(coordinator, steer->job, LEDGER_WRITE(REOPEN, reopen, &reopen));
    } else if (steer->action != WIRE__STEER__ACTION__CANCEL &&
               steer->action != WIRE__STEER__ACTION__CLOSE) {
        return "the job has ended";
    }
    return NULL;
}

static struct spans spans_of(const Wire__Steer *steer)
{
    return (struct spans){steer->spans, steer->n_spans};
}

/* The ledger resets the failed tasks, and coordinator_loaded() hears which they are. */
static const char *retry_live_job(struct coordinator *coordinator, struct job *job,
                                  const Wire__Steer *steer)
{
    enum { MAX_TASKS = 10000 }; /* since they come into memory at once */
    if (job->attached || job->cause != WIRE__ENDED__CAUSE__COMPLETE || job->staged_job ||
        job->spec->together || (!job->spec->graph && !steer->n_spans))
        return "the job has not ended; wait for it, or cancel it";
    if (!job->spec->graph && spans_count_tasks(spans_of(steer)) > MAX_TASKS)
        return "while a job runs, at most 10000 of its tasks can be retried at a time";
    if (job->retries.awaits_ledger)
        return "the job is being retried";
    steering_uncancel(job, spans_of(steer));
    job->retries.awaits_ledger = true;
    outbox_write(coordinator->outbox, LEDGER_WRITE(RETRY, retry, proto_borrow(steer)), true);
    return NULL;
}

static const char *steer_live_job(struct coordinator *coordinator, struct job *job, uint64_t from,
                                  const Wire__Steer *steer)
{
    switch (steer->action) {
    case WIRE__STEER__ACTION__RETRY:
        return retry_live_job(coordinator, job, steer);
    case WIRE__STEER__ACTION__SET:
        return steering_set(job, steer->overrides);
    case WIRE__STEER__ACTION__CANCEL_TASKS:
        return steering_cancel(job, spans_of(steer));
    case WIRE__STEER__ACTION__CLOSE:
        if (job->spec->open && !job->sealed)
            job_seal(job, coordinator->outbox);
        return job->spec->open ? NULL : "the job was not submitted with --open";
    case WIRE__STEER__ACTION__SIGNAL:
        recall_signal(coordinator, job, steer->signal, false);
        return NULL;
    case WIRE__STEER__ACTION__CANCEL:
        recall_signal(coordinator, job, steer->signal, true);
        job_stop(coordinator, job, WIRE__ENDED__CAUSE__CANCELLED);
        return NULL;
    case WIRE__STEER__ACTION__STOP_SOON:
        job_stop(coordinator, job, WIRE__ENDED__CAUSE__STOPPED);
        return NULL;
    case WIRE__STEER__ACTION__DRAIN:
        if (!staged_job_is_derived(job))
            job_cut_short(job, coordinator->outbox);
        return NULL;
    case WIRE__STEER__ACTION__REJOIN:
        submitter_arrive(coordinator, job, from);
        return NULL;
    case WIRE__STEER__ACTION__REOPEN:
    case WIRE__STEER__ACTION__REOPEN_FAILED:
        return submitter_take_over(coordinator, job, from);
    case WIRE__STEER__ACTION__CLOSE_ROLL:
        job_set_hosts_complete(job);
        return NULL;
    case WIRE__STEER__ACTION__PAUSE:
    case WIRE__STEER__ACTION__RESUME:
        job_set_paused(coordinator, job, steer->action == WIRE__STEER__ACTION__PAUSE);
        return NULL;
    default:
        return "the job has not ended; wait for it, or cancel it";
    }
}

static const char *steer_job(struct coordinator *coordinator, uint64_t from,
                             const Wire__Steer *steer)
{
    if (steer->action == WIRE__STEER__ACTION__PRINTED) {
        outbox_write(coordinator->outbox, LEDGER_WRITE(PRINTED, printed, proto_borrow(steer)),
                     true);
        return NULL;
    }
    const struct staged_job *staged_job = map_get(&coordinator->staged_jobs, steer->job);
    struct job *job = coordinator_job(coordinator, steer->job);
    if (!staged_job)
        return job ? steer_live_job(coordinator, job, from, steer)
                   : steer_ended_job(coordinator, from, steer);
    const char *refusal = NULL;
    for (size_t i = 0; i < staged_job->count; i++)
        if (staged_job->stages[i].job &&
            (steer->action != WIRE__STEER__ACTION__CANCEL_TASKS || i == steer->stage_index))
            refusal = steer_live_job(coordinator, staged_job->stages[i].job, from, steer);
    return refusal;
}

static void steer_member(struct coordinator *coordinator, struct member *member,
                         Wire__Steer__Action action)
{
    if (action == WIRE__STEER__ACTION__DISMISS_NODE) {
        Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
        outbox_send(coordinator->outbox, member->node, MESSAGE(GOODBYE, goodbye, &goodbye));
        member_lose(coordinator, member, false);
        member_forget(coordinator, member);
        return;
    }
    member_set_draining(coordinator, member, action == WIRE__STEER__ACTION__DRAIN_NODE);
    const struct job_worker *job_worker;
    TAILQ_FOREACH (job_worker, &member->job_workers, of_member)
        if (member->draining && member->state == MEMBER_READY)
            recall_from(coordinator, member, job_worker->job->id, false, false);
}

static const char *steer_node(struct coordinator *coordinator, const Wire__Steer *steer)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        if (steer->node_id ? member->node != steer->node_id
                           : strcmp(member->hello->name, steer->node) != 0)
            continue;
        if (member->node == COORDINATOR_NODE && !steer->node_id &&
            member_find_own_worker(coordinator))
            continue;
        if (member->node == COORDINATOR_NODE && steer->action == WIRE__STEER__ACTION__DISMISS_NODE)
            return "that node is the coordinator";
        steer_member(coordinator, member, steer->action);
        return NULL;
    }
    return "there is no such node";
}

void control_receive(struct coordinator *coordinator, uint64_t from, const Wire__Steer *steer)
{
    if (steer->action == WIRE__STEER__ACTION__CLIENT_GONE) {
        submitter_gone(coordinator, from);
        return;
    }
    if (steer->action == WIRE__STEER__ACTION__WITHDRAW ||
        steer->action == WIRE__STEER__ACTION__INQUIRE) {
        withdrawal_receive(coordinator, from, steer);
        return;
    }
    const bool about_node = steer->action == WIRE__STEER__ACTION__DRAIN_NODE ||
                            steer->action == WIRE__STEER__ACTION__UNDRAIN_NODE ||
                            steer->action == WIRE__STEER__ACTION__DISMISS_NODE;
    const char *refusal =
        about_node ? steer_node(coordinator, steer) : steer_job(coordinator, from, steer);
    Wire__Steered steered = WIRE__STEERED__INIT;
    if (refusal)
        steered.refusal = proto_borrow(refusal);
    if (from != COORDINATOR_NODE)
        outbox_send_when_durable(coordinator->outbox, from, MESSAGE(STEERED, steered, &steered));
}
