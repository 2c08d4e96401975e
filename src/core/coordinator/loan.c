#include "core/coordinator/loan.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/member.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/schedule/joined_range.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/theft.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/range.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

struct needs loan_needs(const struct loan *loan)
{
    return (struct needs){loan->job_worker->job->spec, loan->task->spec};
}

/* Keeps every count of loans: it counts this one in with the sign 1, or out with -1. */
static void count_loan(struct job *job, const struct loan *loan, int sign)
{
    struct job_worker *job_worker = loan->job_worker;
    member_count_loan(job_worker->member, loan, sign);
    share_count_loan(loan, sign);
    member_table_vacate(&job->coordinator->members, job_worker->member);
    member_table_note_change(&job->coordinator->members, job_worker->member);
    job_touch(job);
    job->loans.tasks += (uint64_t)sign * range_count(loan->task);
    job->loans.ahead += (size_t)(sign * loan->ahead);
    if (loan->unstored)
        return;
    job->loans.running -= job_worker->running;
    job_worker_count_loan(job_worker, sign);
    job->loans.running += job_worker->running;
}

static struct loan *add(struct job *job, struct loan fields)
{
    struct loan *loan = alloc_resize(NULL, 1, sizeof *loan);
    *loan = fields;
    loan->weight = share_weigh(loan);
    map_put(&job->loans.by_lease, loan->task->lease, loan);
    count_loan(job, loan, 1);
    return loan;
}

struct loan *loan_open(struct job *job, struct job_worker *job_worker, Wire__Task *task,
                       struct ballot *ballot)
{
    struct member *member = job_worker->member;
    struct loan *loan =
        add(job, (struct loan){job_worker, task, .ballot = ballot,
                               .lent_ms = job->coordinator->outbox->now_ms,
                               .cost_us = prefetch_cost_us(&job->prefetch, range_count(task)),
                               .suspect = task->losses >= RETRY_SUSPECT_LOSSES});
    TAILQ_INSERT_TAIL(&member->loans, loan, of_member);
    member->last_lease = job->coordinator->last_lease;
    return loan;
}

void loan_set_ahead(struct job *job, struct loan *loan, bool ahead)
{
    if (ahead == loan->ahead)
        return;
    share_count_loan(loan, -1);
    job->loans.ahead += (size_t)(ahead - loan->ahead);
    loan->ahead = ahead;
    share_count_loan(loan, 1);
}

/* The loan keeps the rest. Returns the new loan of its first count tasks. */
static struct loan *split(struct job *job, struct loan *loan, uint32_t count)
{
    struct loan front = *loan;
    count_loan(job, loan, -1);
    map_take(&job->loans.by_lease, loan->task->lease);
    front.cost_us = loan->cost_us * count / loan->task->count;
    loan->cost_us -= front.cost_us;
    front.task = range_split(loan->task, count);
    map_put(&job->loans.by_lease, loan->task->lease, loan);
    count_loan(job, loan, 1);
    struct loan *added = add(job, front);
    TAILQ_INSERT_BEFORE(loan, added, of_member);
    return added;
}

void loan_isolate(struct job *job, const struct member *member, uint64_t lease, uint32_t count)
{
    if (job->loans.tasks == job->loans.by_lease.count)
        return;
    struct loan *loan = map_get(&job->loans.by_lease, lease);
    for (struct loan *other = TAILQ_FIRST(&member->loans); !loan && other;
         other = TAILQ_NEXT(other, of_member))
        if (lease - other->task->lease < other->task->count && other->job_worker->job == job)
            loan = other;
    if (!loan || loan->job_worker->member != member ||
        lease - loan->task->lease + count > range_count(loan->task))
        return;
    if (lease > loan->task->lease)
        split(job, loan, (uint32_t)(lease - loan->task->lease));
    if (count < range_count(loan->task))
        split(job, loan, count);
}

void loan_set_ceded(struct loan *loan, bool ceded)
{
    loan->ceded = ceded;
}

void loan_note_started(struct coordinator *coordinator, uint64_t from, const Wire__Started *started)
{
    struct job *job = coordinator_job(coordinator, started->job);
    const struct member *member = member_find_ready(coordinator, from);
    if (job && member)
        loan_isolate(job, member, started->lease, 1);
    struct loan *loan = member ? loan_held_by(job, started->lease, from) : NULL;
    if (!loan)
        return;
    Wire__Started named = *started;
    named.job = job->id;
    named.task = loan->task->id;
    named.node = from;
    named.host = job->attached && from == COORDINATOR_NODE ? ":" : member->hello->name;
    share_count_loan(loan, -1);
    loan->started = true;
    share_count_loan(loan, 1);
    outbox_write(coordinator->outbox, LEDGER_WRITE(STARTED, started, &named), false);
    /* The order may have gone to the worker that this one stole from, or have met a range that ran.
     */
    steering_enforce(loan->job_worker);
}

void loan_set_unstored(struct job *job, struct loan *loan)
{
    assert(!loan->unstored);
    count_loan(job, loan, -1);
    loan->unstored = true;
    count_loan(job, loan, 1);
}

struct loan loan_close(struct job *job, struct loan *loan)
{
    struct loan closed = *loan;
    const struct loan *listed = map_take(&job->loans.by_lease, loan->task->lease);
    assert(listed == loan);
    count_loan(job, loan, -1);
    TAILQ_REMOVE(&loan->job_worker->member->loans, loan, of_member);
    if (loan->ballot)
        ballot_drop_loan(loan->ballot, loan);
    if (loan->unstored)
        unstored_drop_loan(&job->unstored, loan);
    if (loan->started)
        outbox_write(job->coordinator->outbox, LEDGER_WRITE(STOPPED, stopped, loan->task->lease),
                     false);
    free(loan);
    /* A failure is judged by the task's own needs. */
    if (!closed.task->count && joined_range_is(closed.task)) {
        struct deque single = {0};
        joined_range_dissolve(closed.task, &single);
        closed.task = deque_pop_front(&single);
        deque_free(&single, NULL);
    }
    return closed;
}

void loan_return_task(struct job *job, const struct loan *closed)
{
    if (closed->ballot || closed->cancelled)
        proto_free(closed->task);
    else
        task_queue_put_back(job, closed->task);
}

struct loan *loan_follow(struct job *job, struct member *member, uint64_t lease, uint32_t hops)
{
    struct loan *loan = map_get(&job->loans.by_lease, lease);
    if (!loan || hops <= loan->task->hops || !theft_applies(job->spec))
        return loan;
    Wire__Task *task = loan_close(job, loan).task;
    task->hops = hops;
    return loan_open(job, job_worker_of(job, member), task, NULL);
}

Wire__Task *loan_take_ceded(struct job *job, uint64_t id, uint32_t attempt)
{
    size_t cursor = 0;
    for (struct loan *loan;
         theft_applies(job->spec) && (loan = map_next(&job->loans.by_lease, &cursor));)
        if (loan->ceded && loan->task->id == id && loan->task->attempt == attempt)
            return loan_close(job, loan).task;
    return NULL;
}

/* A straggler may be frozen, so only a copy on this node is waited for (promise 6). */
void loan_cancel(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    const uint64_t node = loan->job_worker->member->node;
    recall_lease(coordinator, node, job->id, loan->task->lease, false);
    if (loan->unstored)
        result_commit_settle(coordinator, node,
                             &(Wire__Result){.lease = loan->task->lease, .kept = true});
    ballot_drop_loan(loan->ballot, loan);
    loan->ballot = NULL;
    loan->cancelled = true;
    if (node != COORDINATOR_NODE)
        proto_free(loan_close(job, loan).task);
}

uint64_t loans_count_running(const struct job *job)
{
    return quorum_duplicates(job->spec) ? MIN(job->loans.running, job->ballots.list.count)
                                        : job->loans.running;
}

void loans_record_running(struct coordinator *coordinator, struct job *job)
{
    const uint64_t count = loans_count_running(job);
    if (job->loans.recorded_running == count)
        return;
    Wire__Running running = WIRE__RUNNING__INIT;
    running.job = job->id;
    running.count = job->loans.recorded_running = count;
    /* Its submitter may be waiting for these results before it adds more. */
    const bool idle =
        !count && !job->attached && !job->sealed && !task_queue_has_tasks(&job->queue);
    outbox_write(coordinator->outbox, LEDGER_WRITE(RUNNING, running, &running), idle);
}

struct loan *loan_held_by(const struct job *job, uint64_t lease, uint64_t node)
{
    struct loan *loan = job ? map_get(&job->loans.by_lease, lease) : NULL;
    return loan && loan->job_worker->member->node == node ? loan : NULL;
}

/* Only the holder of the lease can repay it, and only once (promise 2). */
struct loan *loan_repaid_by(struct coordinator *coordinator, struct job *job, uint64_t from,
                            const Wire__Result *result)
{
    struct member *member = member_find_ready(coordinator, from);
    if (member && job && result->hops)
        loan_follow(job, member, result->lease, result->hops);
    if (member && job)
        loan_isolate(job, member, result->lease, range_result_count(result));
    struct loan *loan = member ? loan_held_by(job, result->lease, from) : NULL;
    return loan && loan->task->id == result->task && loan->task->count == result->count &&
                   loan->task->hops == result->hops
               ? loan
               : NULL;
}

struct taken {
    struct loan *loan;
    uint64_t age; /* in leases, or 0 if it has ended; those of earlier starts are the oldest */
};

static int compare_ages(const void *left, const void *right)
{
    const uint64_t first = ((const struct taken *)right)->age;
    const uint64_t second = ((const struct taken *)left)->age;
    return (first > second) - (first < second);
}

void loan_take_back(struct coordinator *coordinator, struct member *member,
                    const struct map *upheld, bool crashed)
{
    struct taken *taken = alloc_zeroed(member->borrowed + member->unstored, sizeof *taken);
    size_t count = 0;
    struct loan *loan;
    TAILQ_FOREACH (loan, &member->loans, of_member)
        if (!(upheld && map_get(upheld, loan->task->lease)))
            taken[count++] = (struct taken){
                loan, loan->unstored ? 0 : coordinator->last_lease - loan->task->lease + 1};
    /* Loans start in order, so the oldest are those that were running. */
    qsort(taken, count, sizeof *taken, compare_ages);
    while (count-- > 0) {
        struct job *job = taken[count].loan->job_worker->job;
        const struct loan closed = loan_close(job, taken[count].loan);
        retry_after_loss(coordinator, job, &closed,
                         crashed && !closed.unstored && count < member->hello->slots);
    }
    free(taken);
}

static void loan_free(void *pointer)
{
    struct loan *loan = pointer;
    proto_free(loan->task);
    free(loan);
}

/* Asserts the job's counts, and adds each member's loans to its copy in counted. */
static void check_job(const struct job *job, struct member *counted)
{
    size_t cursor = 0, unstored = 0, borrowed = 0, running = 0, tasks = 0, ahead = 0;
    for (const struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));) {
        member_count_loan(&counted[loan->job_worker->member->index], loan, 1);
        unstored += loan->unstored;
        tasks += range_count(loan->task);
        ahead += loan->ahead;
    }
    cursor = 0;
    for (const struct job_worker *job_worker;
         (job_worker = map_next(&job->job_workers, &cursor));) {
        borrowed += job_worker->borrowed;
        running += job_worker->running;
    }
    assert(unstored == job->unstored.loans.count);
    assert(borrowed + unstored == job->loans.by_lease.count);
    assert(running == job->loans.running && tasks == job->loans.tasks && ahead == job->loans.ahead);
}

size_t loans_check(const struct coordinator *coordinator)
{
    size_t items = 0;
    struct member *counted = alloc_zeroed(coordinator->members.list.count, sizeof *counted);
    size_t cursor = 0;
    for (const struct job *job; (job = map_next(&coordinator->jobs, &cursor));) {
        check_job(job, counted);
        items += job->loans.by_lease.capacity + job->job_workers.capacity;
    }
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        assert(member->borrowed == counted[i].borrowed);
        assert(member->suspects == counted[i].suspects);
        assert(member->unstored == counted[i].unstored);
        assert(member->backlog_us == counted[i].backlog_us &&
               member->usage.with_cores == counted[i].usage.with_cores);
        usage_free(&counted[i].usage);
        assert(member->state != MEMBER_LOST || member->borrowed + member->unstored == 0);
    }
    free(counted);
    return items;
}

void loans_free(struct loans *loans)
{
    map_free(&loans->by_lease, loan_free);
}
