#include "core/coordinator/unstored.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/proceed.h"
#include "core/coordinator/result_receive.h"
#include "core/coordinator/stage/staged_job.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Repays the loan with nothing, and lets the worker forget what it has. */
static void void_result(struct coordinator *coordinator, uint64_t from, Wire__Result names,
                        Wire__Result__Kind kind, const char *trouble)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = kind;
    result.job = names.job;
    result.task = names.task;
    result.lease = names.lease;
    result.hops = names.hops;
    result.kept = true;
    result.trouble = proto_borrow(trouble);
    result_receive(coordinator, from, &result);
}

static void set_aside(struct coordinator *coordinator, struct job *job, struct loan *loan,
                      const char *trouble)
{
    struct unstored *unstored = &job->unstored;
    if (!unstored->loans.count) {
        outbox_warn(coordinator->outbox, "a result of job %" PRIu64 " waits at %s: %s",
                    staged_job_id(job), loan->job_worker->member->hello->name, trouble);
        unstored->pause_ms = UNSTORED_FIRST_PAUSE_MS;
        unstored->ask_ms = coordinator->outbox->now_ms + unstored->pause_ms;
    }
    free(unstored->trouble);
    unstored->trouble = alloc_string(trouble);
    if (loan->unstored)
        return;
    loan_set_unstored(job, loan);
    deque_push_back(&unstored->loans, loan);
}

void unstored_receive(struct coordinator *coordinator, uint64_t from, const Wire__Result *result,
                      bool own_fault, const char *trouble)
{
    struct job *job = coordinator_job(coordinator, result->job);
    struct loan *loan = loan_repaid_by(coordinator, job, from, result);
    proceed_note(coordinator, from, result);
    if (loan && own_fault && !job->attached) {
        set_aside(coordinator, job, loan, trouble);
        return;
    }
    char *why =
        alloc_format("cannot %s a task's output: %s", own_fault ? "store" : "fetch", trouble);
    /* A run has nobody to wait for: it stops, as when its ledger cannot be written. */
    if (loan && own_fault && !job->trouble)
        job_fail(coordinator, job, why);
    void_result(coordinator, from, *result,
                own_fault ? WIRE__RESULT__KIND__RETURNED : WIRE__RESULT__KIND__BROKEN, why);
    free(why);
}

static void give_up(struct coordinator *coordinator, const struct job *job)
{
    for (size_t i = job->unstored.loans.count; i-- > 0;) {
        const struct loan *loan = deque_at(&job->unstored.loans, i);
        const Wire__Task *task = loan->task;
        void_result(coordinator, loan->job_worker->member->node,
                    (Wire__Result){
                        .job = job->id, .task = task->id, .lease = task->lease, .hops = task->hops},
                    WIRE__RESULT__KIND__RETURNED, "");
    }
}

void unstored_advance(struct coordinator *coordinator, struct job *job)
{
    struct unstored *unstored = &job->unstored;
    if (job_cause_kills(job->cause))
        give_up(coordinator, job);
    if (!unstored->loans.count || !outbox_is_due(coordinator->outbox, unstored->ask_ms))
        return;
    struct loan *loan = deque_pop_front(&unstored->loans);
    deque_push_back(&unstored->loans, loan);
    Wire__Resend resend = WIRE__RESEND__INIT;
    resend.lease = loan->task->lease;
    outbox_send(coordinator->outbox, loan->job_worker->member->node,
                MESSAGE(RESEND, resend, &resend));
    unstored->pause_ms =
        MIN(MAX(2 * unstored->pause_ms, UNSTORED_FIRST_PAUSE_MS), UNSTORED_LONGEST_PAUSE_MS);
    unstored->ask_ms = coordinator->outbox->now_ms + unstored->pause_ms;
    outbox_is_due(coordinator->outbox, unstored->ask_ms);
}

void unstored_drop_loan(struct unstored *unstored, const struct loan *loan)
{
    deque_remove(&unstored->loans, loan);
    unstored->ask_ms = unstored->pause_ms = 0; /* there may be room for the next */
}

void unstored_free(struct unstored *unstored)
{
    deque_free(&unstored->loans, NULL);
    free(unstored->trouble);
}
