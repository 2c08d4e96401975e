#include "core/coordinator/loan.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/member.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/theft.h"
#include "wire/proto.h"
#include "wire/quorum.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

/* Keeps every count of loans: it counts this one in with the sign 1, or out with -1. */
static void count_loan(struct job *job, const struct loan *loan, int sign)
{
    struct job_worker *job_worker = loan->job_worker;
    member_count_loan(job_worker->member, loan, sign);
    if (loan->unstored)
        return;
    job->loans.running -= job_worker->running;
    job_worker_count_loan(job_worker, sign);
    job->loans.running += job_worker->running;
}

struct loan *loan_open(struct job *job, struct job_worker *job_worker, Wire__Task *task,
                       struct ballot *ballot)
{
    struct loan *loan = alloc_zeroed(1, sizeof *loan);
    *loan =
        (struct loan){job_worker, task, ballot, .suspect = task->losses >= RETRY_SUSPECT_LOSSES};
    map_put(&job->loans.by_lease, task->lease, loan);
    count_loan(job, loan, 1);
    return loan;
}

void loan_set_ceded(struct loan *loan, bool ceded)
{
    loan->ceded = ceded;
}

void loan_set_unstored(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    assert(!loan->unstored);
    count_loan(job, loan, -1);
    loan->unstored = true;
    count_loan(job, loan, 1);
    member_table_vacate(&coordinator->members, loan->job_worker->member);
}

struct loan loan_close(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    const struct loan closed = *loan;
    const struct loan *listed = map_take(&job->loans.by_lease, loan->task->lease);
    assert(listed == loan);
    count_loan(job, loan, -1);
    if (loan->ballot)
        ballot_drop_loan(loan->ballot, loan);
    if (loan->unstored)
        unstored_drop_loan(&job->unstored, loan);
    else
        member_table_vacate(&coordinator->members, loan->job_worker->member);
    free(loan);
    return closed;
}

void loan_return_task(struct job *job, const struct loan *closed)
{
    if (closed->ballot || closed->cancelled)
        proto_free(closed->task);
    else
        task_queue_put_back(&job->queue, closed->task);
}

struct loan *loan_follow(struct coordinator *coordinator, struct job *job, struct member *member,
                         uint64_t lease, uint32_t hops)
{
    struct loan *loan = map_get(&job->loans.by_lease, lease);
    if (!loan || hops <= loan->task->hops || !theft_applies(job->spec))
        return loan;
    Wire__Task *task = loan_close(coordinator, job, loan).task;
    task->hops = hops;
    return loan_open(job, job_worker_of(job, member), task, NULL);
}

Wire__Task *loan_take_ceded(struct coordinator *coordinator, struct job *job, uint64_t id,
                            uint32_t attempt)
{
    size_t cursor = 0;
    for (struct loan *loan;
         theft_applies(job->spec) && (loan = map_next(&job->loans.by_lease, &cursor));)
        if (loan->ceded && loan->task->id == id && loan->task->attempt == attempt)
            return loan_close(coordinator, job, loan).task;
    return NULL;
}

/* A straggler may be frozen, so only a copy on this node is waited for (promise 6). */
void loan_cancel(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    const uint64_t node = loan->job_worker->member->node;
    recall_lease(coordinator, node, job->id, loan->task->lease);
    if (loan->unstored)
        result_commit_settle(coordinator, node,
                             &(Wire__Result){.lease = loan->task->lease, .kept = true});
    ballot_drop_loan(loan->ballot, loan);
    loan->ballot = NULL;
    loan->cancelled = true;
    if (node != COORDINATOR_NODE)
        proto_free(loan_close(coordinator, job, loan).task);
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
    outbox_write(coordinator->outbox, LEDGER_WRITE(RUNNING, running, &running), false);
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
        loan_follow(coordinator, job, member, result->lease, result->hops);
    struct loan *loan = member ? loan_held_by(job, result->lease, from) : NULL;
    return loan && loan->task->id == result->task && loan->task->hops == result->hops ? loan : NULL;
}

struct taken {
    struct job *job;
    struct loan *loan;
    uint64_t age; /* in leases, or 0 if it has ended; those of earlier starts are the oldest */
};

static int compare_ages(const void *left, const void *right)
{
    const uint64_t first = ((const struct taken *)right)->age;
    const uint64_t second = ((const struct taken *)left)->age;
    return (first > second) - (first < second);
}

/* A group starts wherever it fits, so its suspect may run beside another, and then takes the blame.
 */
static bool has_suspect_group(const struct taken *taken, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (taken[i].job->spec->as_one && taken[i].loan->task->losses >= RETRY_SUSPECT_LOSSES)
            return true;
    return false;
}

void loan_take_back(struct coordinator *coordinator, struct member *member,
                    const struct map *upheld, bool crashed)
{
    const size_t most = member->borrowed + member->unstored;
    struct taken *taken = alloc_zeroed(most, sizeof *taken);
    size_t count = 0;
    for (size_t i = 0; most && i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        size_t cursor = 0;
        for (struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));)
            if (loan->job_worker->member == member &&
                !(upheld && map_get(upheld, loan->task->lease)))
                taken[count++] = (struct taken){
                    job, loan,
                    loan->unstored ? 0 : coordinator->last_lease - loan->task->lease + 1};
    }
    /* Loans start in order, so the oldest are those that were running. */
    qsort(taken, count, sizeof *taken, compare_ages);
    const bool group_suspected = has_suspect_group(taken, MIN(count, member->hello->slots));
    while (count-- > 0) {
        struct job *job = taken[count].job;
        const struct loan closed = loan_close(coordinator, job, taken[count].loan);
        const bool was_running = !closed.unstored && count < member->hello->slots;
        retry_after_loss(coordinator, job, &closed,
                         crashed && was_running && (job->spec->as_one || !group_suspected));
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
    size_t cursor = 0, unstored = 0, borrowed = 0, running = 0;
    for (const struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));) {
        member_count_loan(&counted[loan->job_worker->member->index], loan, 1);
        unstored += loan->unstored;
    }
    cursor = 0;
    for (const struct job_worker *job_worker;
         (job_worker = map_next(&job->job_workers, &cursor));) {
        borrowed += job_worker->borrowed;
        running += job_worker->running;
    }
    assert(unstored == job->unstored.loans.count);
    assert(borrowed + unstored == job->loans.by_lease.count);
    assert(running == job->loans.running);
}

size_t loans_check(const struct coordinator *coordinator)
{
    size_t items = 0;
    struct member *counted = alloc_zeroed(coordinator->members.list.count, sizeof *counted);
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        const struct job *job = deque_at(&coordinator->jobs, i);
        check_job(job, counted);
        items += job->loans.by_lease.capacity + job->job_workers.capacity;
    }
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        assert(member->borrowed == counted[i].borrowed);
        assert(member->suspects == counted[i].suspects);
        assert(member->unstored == counted[i].unstored);
        assert(member->state != MEMBER_LOST || member->borrowed + member->unstored == 0);
    }
    free(counted);
    return items;
}

void loans_free(struct loans *loans)
{
    map_free(&loans->by_lease, loan_free);
}
