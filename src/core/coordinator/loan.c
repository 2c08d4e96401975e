#include "core/coordinator/vote/ballot.h"

#include "core/coordinator/held_result.h"
#include "core/overlay/overlay.h"
#include "core/theft.h"
#include "wire/proto.h"
#include "wire/quorum.h"

#include <stdlib.h>
#include <sys/param.h>

static void recount(struct job *job, struct job_worker *job_worker)
{
    const size_t running = MIN(job_worker->borrowed, job_worker->member->hello->slots);
    job->running += running - job_worker->running;
    job_worker->running = running;
}

struct loan *loan_open(struct job *job, struct job_worker *job_worker, Wire__Task *task,
                       struct ballot *ballot)
{
    struct loan *loan = alloc_zeroed(1, sizeof *loan);
    *loan = (struct loan){job_worker, task, ballot, .suspect = task->losses >= JOB_SUSPECT_LOSSES};
    map_put(&job->loans, task->lease, loan);
    if (ballot)
        deque_push_back(&ballot->loans, loan);
    job_worker->borrowed++;
    recount(job, job_worker);
    job_worker->member->borrowed++;
    job_worker->member->suspects += loan->suspect;
    return loan;
}

static void free_slot(struct coordinator *coordinator, struct job *job, const struct loan *loan)
{
    loan->job_worker->borrowed--;
    recount(job, loan->job_worker);
    member_vacate(coordinator, loan->job_worker->member);
    loan->job_worker->member->borrowed--;
    loan->job_worker->member->suspects -= loan->suspect;
}

void loan_set_aside(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    free_slot(coordinator, job, loan);
    loan->unstored = true;
    loan->job_worker->member->unstored++;
    deque_push_back(&job->unstored.loans, loan);
}

/* Returns what it was; its task is now the caller's. */
static struct loan close_loan(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    const struct loan closed = *loan;
    map_take(&job->loans, loan->task->lease);
    if (loan->ballot)
        deque_remove(&loan->ballot->loans, loan);
    if (loan->unstored) {
        loan->job_worker->member->unstored--;
        deque_remove(&job->unstored.loans, loan);
        job->unstored.ask_ms = job->unstored.pause_ms = 0; /* there may be room for the next */
    } else {
        free_slot(coordinator, job, loan);
    }
    free(loan);
    return closed;
}

struct loan *loan_follow(struct coordinator *coordinator, struct job *job, struct member *member,
                         uint64_t lease, uint32_t hops)
{
    struct loan *loan = map_get(&job->loans, lease);
    if (!loan || hops <= loan->task->hops || !theft_applies(job->spec))
        return loan;
    Wire__Task *task = close_loan(coordinator, job, loan).task;
    task->hops = hops;
    return loan_open(job, job_worker_of(job, member), task, NULL);
}

Wire__Task *loan_take_hearsay(struct coordinator *coordinator, struct job *job, uint64_t id,
                              uint32_t attempt)
{
    size_t cursor = 0;
    for (struct loan *loan; theft_applies(job->spec) && (loan = map_next(&job->loans, &cursor));)
        if (loan->hearsay && loan->task->id == id && loan->task->attempt == attempt)
            return close_loan(coordinator, job, loan).task;
    return NULL;
}

/* A straggler may be frozen, so only a copy on this node is waited for (promise 6). */
void loan_cancel(struct coordinator *coordinator, struct job *job, struct loan *loan)
{
    const uint64_t node = loan->job_worker->member->node;
    loan_recall_lease(coordinator, node, job->id, loan->task->lease);
    if (loan->unstored)
        loan_settle(coordinator, node, &(Wire__Result){.lease = loan->task->lease, .kept = true});
    deque_remove(&loan->ballot->loans, loan);
    loan->ballot = NULL;
    loan->cancelled = true;
    if (node != COORDINATOR_NODE)
        proto_free(close_loan(coordinator, job, loan).task);
}

uint64_t loan_count_running(const struct job *job)
{
    return quorum_duplicates(job->spec) ? MIN(job->running, job->ballots.count) : job->running;
}

static Wire__Recall recall_of(uint64_t job, bool kill, bool forget)
{
    Wire__Recall recall = WIRE__RECALL__INIT;
    recall.job = job;
    recall.kill = kill;
    recall.forget = forget;
    return recall;
}

void loan_recall_from(struct coordinator *coordinator, const struct member *member, uint64_t job,
                      bool kill, bool forget)
{
    Wire__Recall recall = recall_of(job, kill, forget);
    outbox_send(coordinator->outbox, member->node, MESSAGE(RECALL, recall, &recall));
}

void loan_recall_lease(struct coordinator *coordinator, uint64_t node, uint64_t job, uint64_t lease)
{
    Wire__Recall recall = recall_of(job, false, false);
    recall.lease = lease;
    outbox_send(coordinator->outbox, node, MESSAGE(RECALL, recall, &recall));
}

void loan_recall(struct coordinator *coordinator, const struct job *job, bool kill, bool forget)
{
    const struct overlay *overlay = coordinator->outbox->overlay;
    /* The end of a small job is no reason to wake every node. */
    const bool floods = !forget || job->job_workers.count > overlay->neighbours.count;
    if (floods) {
        Wire__Recall recall = recall_of(job->id, kill, forget);
        overlay_flood(overlay, MESSAGE(RECALL, recall, &recall));
    }
    size_t cursor = 0;
    for (const struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        if (job_worker->member->state == MEMBER_READY &&
            (!floods || job_worker->member->node == COORDINATOR_NODE))
            loan_recall_from(coordinator, job_worker->member, job->id, kill, forget);
}

void loan_settle(struct coordinator *coordinator, uint64_t node, const Wire__Result *result)
{
    if (!result->kept)
        return;
    Wire__Settled settled = WIRE__SETTLED__INIT;
    settled.leases = proto_borrow(&result->lease);
    settled.n_leases = 1;
    outbox_send_when_durable(coordinator->outbox, node, MESSAGE(SETTLED, settled, &settled));
}

static struct loan *held_by(const struct job *job, uint64_t lease, uint64_t node)
{
    struct loan *loan = job ? map_get(&job->loans, lease) : NULL;
    return loan && loan->job_worker->member->node == node ? loan : NULL;
}

/* Until its report is judged there is no telling, and it will send its results again. */
static struct member *find_ready(const struct coordinator *coordinator, uint64_t node)
{
    struct member *member = member_find(coordinator, node);
    return member && member->state == MEMBER_READY ? member : NULL;
}

/* Only the holder of the lease can repay it, and only once (promise 2). */
struct loan *loan_repaid_by(struct coordinator *coordinator, struct job *job, uint64_t from,
                            const Wire__Result *result)
{
    struct member *member = find_ready(coordinator, from);
    if (member && job && result->hops)
        loan_follow(coordinator, job, member, result->lease, result->hops);
    struct loan *loan = member ? held_by(job, result->lease, from) : NULL;
    return loan && loan->task->id == result->task && loan->task->hops == result->hops ? loan : NULL;
}

bool loan_result_is_on_probation(const struct job *job, uint64_t node, const Wire__Result *result)
{
    const struct job_worker *job_worker =
        job->on_probation.count ? map_get(&job->job_workers, node) : NULL;
    return job_worker && held_result_is_listed(&job_worker->held, result->lease);
}

static bool is_unjudged(const struct job *job, uint64_t node, const Wire__Result *result)
{
    return ballot_holds(job, result) ||
           held_result_is_listed(&job->gang_result.answers, result->lease) ||
           loan_result_is_on_probation(job, node, result);
}

void loan_repay(struct coordinator *coordinator, uint64_t from, const Wire__Result *result)
{
    struct job *job = coordinator_job(coordinator, result->job);
    struct loan *loan = loan_repaid_by(coordinator, job, from, result);
    if (loan) {
        const struct loan closed = close_loan(coordinator, job, loan);
        result_policy_judge(coordinator, job, &closed, result);
    } else if (find_ready(coordinator, from)) {
        outbox_discard(coordinator->outbox, result);
    } else {
        return;
    }
    if (!job || !is_unjudged(job, from, result))
        loan_settle(coordinator, from, result);
}

void loan_chunk(struct coordinator *coordinator, uint64_t from, const Wire__Chunk *chunk)
{
    const struct job *job = coordinator_job(coordinator, chunk->job);
    const struct loan *loan = held_by(job, chunk->lease, from);
    if (!loan || !job->attached)
        return;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = loan->task;
    piece.chunk = proto_borrow(chunk);
    outbox_send(coordinator->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
}

struct held {
    struct job *job;
    struct loan *loan;
    uint64_t age; /* in leases, or 0 if it has ended; those of earlier starts are the oldest */
};

static int compare_ages(const void *left, const void *right)
{
    const uint64_t first = ((const struct held *)right)->age;
    const uint64_t second = ((const struct held *)left)->age;
    return (first > second) - (first < second);
}

void loan_take_back(struct coordinator *coordinator, struct member *member,
                    const struct map *upheld, bool crashed)
{
    const size_t most = member->borrowed + member->unstored;
    struct held *held = alloc_zeroed(most, sizeof *held);
    size_t count = 0;
    for (size_t i = 0; most && i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        size_t cursor = 0;
        for (struct loan *loan; (loan = map_next(&job->loans, &cursor));)
            if (loan->job_worker->member == member &&
                !(upheld && map_get(upheld, loan->task->lease)))
                held[count++] = (struct held){
                    job, loan,
                    loan->unstored ? 0 : coordinator->last_lease - loan->task->lease + 1};
    }
    /* Loans start in order, so the oldest are those that were running. */
    qsort(held, count, sizeof *held, compare_ages);
    while (count-- > 0) {
        struct job *job = held[count].job;
        const struct loan closed = close_loan(coordinator, job, held[count].loan);
        result_policy_lost(coordinator, job, &closed,
                           crashed && !closed.unstored && count < member->hello->slots);
    }
    free(held);
}

void loan_free(void *pointer)
{
    struct loan *loan = pointer;
    if (loan)
        proto_free(loan->task);
    free(loan);
}
