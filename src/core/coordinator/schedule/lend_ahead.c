#include "core/coordinator/schedule/lend_ahead.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/lend.h"
#include "core/coordinator/schedule/placement.h"
#include "core/theft.h"
#include "wire/proto.h"
#include "wire/quorum.h"

#include <sys/param.h>

enum {
    RANGE_GROWTH = 8, /* a range has at most this many tasks for each that the worker has done */
    LOANS_IN_A_TURN = 32, /* of calls that are no range, for which choosing would cost the most */
};

static bool is_proven(const struct job_worker *job_worker)
{
    return job_worker && job_worker->successes && !job_worker->quarantine &&
           !job_worker_is_doubted(job_worker);
}

/* How many more tasks may be out before one too many could run past --halt. */
static uint64_t count_room(const struct job *job)
{
    const uint64_t room = halt_room(&job->halt, job->spec->halt);
    return room - MIN(room, job->loans.tasks);
}

uint32_t lend_ahead_range(const struct job *job, const struct member *member)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    if (!is_proven(job_worker) || !job->readiness.is_short || member->suspects ||
        theft_applies(job->spec) || !prefetch_may_queue((struct needs){job->spec, NULL}))
        return 1;
    const uint64_t most = MIN(RANGE_GROWTH * job_worker->successes, count_room(job));
    return (uint32_t)MAX(MIN(prefetch_range(&job->prefetch), most), 1);
}

static bool may_queue(const struct ready_queue *queue, const struct member *member)
{
    const struct job *job = queue->job;
    if (!job->readiness.is_short || !queue->tasks.count || ready_is_pending(job) ||
        !count_room(job))
        return false;
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    const size_t own = job_worker ? job_worker->borrowed : 0;
    if (ready_is_for_thieves(job))
        return is_proven(job_worker) && job->coordinator->ready.count == 1;
    /* One task is enough for a worker to prove itself. */
    const bool untried = !job_worker || (!own && !job_worker->failures && !job_worker->doubts &&
                                         !job_worker->quarantine);
    return (is_proven(job_worker) || untried) && (own || !member->long_loans) &&
           prefetch_may_queue(
               (struct needs){job->spec, ((const Wire__Task *)deque_at(&queue->tasks, 0))->spec});
}

static bool is_full(const struct ready_queue *queue, const struct member *member)
{
    const struct job *job = queue->job;
    if (ready_is_for_thieves(job))
        return member->borrowed >= member->hello->slots + PREFETCH_MAX_AHEAD;
    return member->borrowed >= member->hello->slots + prefetch_max_loans(&job->prefetch) ||
           member->backlog_us >=
               (member->long_loans +
                MIN(placement_fit(member, queue->task_class->terms),
                    member->hello->slots - MIN(member->long_loans, member->hello->slots))) *
                   PREFETCH_HORIZON_US;
}

static bool is_interested(const void *queue, void *member)
{
    return may_queue(queue, member) || placement_suits(queue, member);
}

static bool queues_or_holds_nothing(const void *pointer, void *member)
{
    const struct ready_queue *queue = pointer;
    return may_queue(queue, member) || (!queue->rank.running && placement_suits(queue, member));
}

/* A worker's queued loans count against its slots, also those which their job may not use. */
static bool leaves_a_slot_idle(const struct job *job, const struct member *member)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    const size_t others = member->borrowed - (job_worker ? job_worker->borrowed : 0);
    return placement_fit(member, job->spec) + others < member->hello->slots;
}

/* A job that queues counts all of a worker's slots as its own, and so up to twice what it has. */
static bool is_owed(const struct rank *rival, const struct rank *holder)
{
    if (rank_outranks(rival, holder) || rank_outranks(holder, rival))
        return rank_outranks(rival, holder);
    return rival->share == holder->share ? 2 * rival->running < holder->running
                                         : share_is_owed(rival->share, holder->share);
}

static bool needs_a_slot(const void *queue, void *member)
{
    return !may_queue(queue, member) && placement_suits(queue, member);
}

static bool is_slot_needed(const struct coordinator *coordinator, struct member *member)
{
    for (size_t i = 0; i < coordinator->shares.active.count; i++) {
        const struct share *share = deque_at(&coordinator->shares.active, i);
        if (class_order_find(&share->classes, member, needs_a_slot, member))
            return true;
    }
    return false;
}

/* Another queue of the same owner, which may go ahead of a first that cannot; or NULL. */
static struct ready_queue *find_stand_in(const struct ready_queue *first, struct member *member)
{
    struct ready_queue *next =
        class_order_find(&first->rank.share->classes, member, queues_or_holds_nothing, member);
    return next && may_queue(next, member) && !is_owed(&first->rank, &next->rank) ? next : NULL;
}

static struct ready_queue *earlier_of(struct ready_queue *best, struct ready_queue *queue)
{
    return !best || ready_queue_is_before(queue, best) ? queue : best;
}

/* NULL if the worker's queue should drain. */
static struct ready_queue *choose(const struct coordinator *coordinator, struct member *member)
{
    struct ready_queue *chosen = NULL, *rival = NULL;
    for (size_t i = 0; i < coordinator->shares.active.count; i++) {
        const struct share *share = deque_at(&coordinator->shares.active, i);
        struct ready_queue *first =
            class_order_find(&share->classes, member, is_interested, member);
        struct ready_queue *queue =
            !first || may_queue(first, member) ? first : find_stand_in(first, member);
        if (queue)
            chosen = earlier_of(chosen, queue);
        else if (first)
            rival = earlier_of(rival, first);
    }
    return chosen && rival && is_owed(&rival->rank, &chosen->rank) ? NULL : chosen;
}

/* Nothing queues behind a suspect, or the suspect would be blamed for a crash that a later task
 * caused. */
static bool take_turn(struct coordinator *coordinator, struct member *member,
                      const struct job *gang)
{
    if (!member->borrowed || member->suspects || !member_takes_work(member) ||
        reservation_at(coordinator, member))
        return false;
    struct ready_queue *queue = choose(coordinator, member);
    if (!queue || is_full(queue, member) || gang_holds_back(gang, &queue->rank))
        return false;
    struct job *job = queue->job;
    if (leaves_a_slot_idle(job, member) && is_slot_needed(coordinator, member))
        return false;
    const bool are_calls = prefetch_max_loans(&job->prefetch) == PREFETCH_MAX_SHORT;
    size_t left = are_calls ? MIN(LOANS_IN_A_TURN, queue->tasks.count / 2 + 1) : 1;
    do {
        Wire__Task *task =
            task_queue_take_joined(queue, lend_ahead_range(job, member), member->hello);
        left = task->count ? 0 : left - 1;
        lend_task(job, task, member, true);
    } while (left && job_may_start(job) && may_queue(queue, member) && !is_full(queue, member));
    ready_update(job);
    return true;
}

void lend_ahead_fill(struct coordinator *coordinator, const struct job *gang)
{
    /* A loan puts its worker back in the list, so the workers take turns. */
    for (struct member *member; coordinator->ready.short_count &&
                                (member = member_table_take_changed(&coordinator->members));)
        if (take_turn(coordinator, member, gang))
            member_table_note_change(&coordinator->members, member);
}

void lend_ahead_retry(struct job *job, struct member *member)
{
    struct ready_queue *queue = &job->queue.plain;
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    if (!job->readiness.ready || !queue->tasks.count || !is_proven(job_worker) ||
        job_worker->borrowed < placement_fit(member, job->spec) || member->suspects ||
        !member_takes_work(member) || job->spec->together || quorum_duplicates(job->spec) ||
        !placement_fit(member, job->spec) ||
        ((const Wire__Task *)deque_at(&queue->tasks, 0))->attempt == 1)
        return;
    lend_task(job, task_queue_take(queue, 1), member, true);
    ready_update(job);
}

static bool is_someone_idle(const struct job *job, const struct loan *loan)
{
    uint64_t cursor = 0;
    for (const struct member *member;
         (member = member_table_next_vacant(&job->coordinator->members, &cursor, UINT64_MAX));) {
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        const bool trusted =
            !job_worker ||
            (!job_worker->quarantine &&
             (job_worker->successes || !(job_worker->doubts + job_worker->held.results.count)));
        if (trusted && placement_admits(job, member) &&
            placement_fit_task(member, loan_needs(loan)) &&
            usage_has_room(&member->usage, loan_needs(loan), member->hello))
            return true;
    }
    return false;
}

static bool is_rival(const void *pointer, void *context)
{
    const struct ready_queue *queue = pointer;
    const struct job_worker *job_worker = context;
    return queue->job != job_worker->job && placement_suits(queue, job_worker->member);
}

static bool is_contested(const struct job *job, struct job_worker *job_worker)
{
    const struct coordinator *coordinator = job->coordinator;
    if (coordinator->ready.count == (size_t)job->readiness.ready)
        return false;
    if (theft_applies(job->spec) || coordinator->ready.gang_count)
        return true;
    struct rank own = ready_rank(job);
    own.running = job->loans.running;
    for (size_t i = 0; i < coordinator->shares.active.count; i++) {
        const struct share *share = deque_at(&coordinator->shares.active, i);
        const struct ready_queue *rival =
            class_order_find(&share->classes, job_worker->member, is_rival, job_worker);
        if (rival && (is_owed(&rival->rank, &own) || leaves_a_slot_idle(job, job_worker->member)))
            return true;
    }
    return false;
}

static const struct loan *find_oldest_ahead(const struct job_worker *job_worker)
{
    const struct loan *loan;
    TAILQ_FOREACH (loan, &job_worker->member->loans, of_member)
        if (loan->job_worker == job_worker && loan->ahead)
            return loan;
    return NULL;
}

/* In a graph, a later task may fit where the oldest does not. */
static bool could_run_elsewhere(const struct job *job, const struct loan *oldest)
{
    for (const struct loan *loan = oldest; loan;
         loan = job->spec->graph ? TAILQ_NEXT(loan, of_member) : NULL)
        if (loan->job_worker == oldest->job_worker && loan->ahead && is_someone_idle(job, loan))
            return true;
    return false;
}

static bool has_another_queued(const struct job *job)
{
    size_t cursor = 0;
    for (const struct job *other; (other = map_next(&job->coordinator->jobs, &cursor));)
        if (other != job && other->loans.ahead)
            return true;
    return false;
}

/* The worker is not vacant, so no other job would recall its own queue for the idle slot. */
static bool hides_a_slot(const struct job *job, const struct member *member)
{
    return member->borrowed >= member->hello->slots && leaves_a_slot_idle(job, member);
}

void lend_ahead_review(struct job *job)
{
    struct outbox *outbox = job->coordinator->outbox;
    if (!job->loans.ahead || !outbox_is_due(outbox, job->lend_ahead.review_ms))
        return;
    job->lend_ahead.review_ms = outbox->now_ms + LEND_AHEAD_OVERDUE_MS;
    /* What else a graph has may not fit the worker that is idle. */
    const bool has_more =
        !job->spec->graph && (task_queue_has_tasks(&job->queue) || job->queue.loading);
    const bool may_hinder = job->spec->max_slots && has_another_queued(job);
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));) {
        const struct loan *oldest =
            job_worker->member->state == MEMBER_READY ? find_oldest_ahead(job_worker) : NULL;
        if (!oldest || !outbox_is_due(outbox, oldest->lent_ms + LEND_AHEAD_OVERDUE_MS))
            continue;
        if (!is_contested(job, job_worker) &&
            !(may_hinder && hides_a_slot(job, job_worker->member)) &&
            (has_more || theft_applies(job->spec) || !could_run_elsewhere(job, oldest)))
            continue;
        /* Those past the slots are still watched, since a later loan may undo the recall. */
        size_t slots = job_worker->member->hello->slots;
        struct loan *loan;
        TAILQ_FOREACH (loan, &job_worker->member->loans, of_member) {
            if (loan->job_worker == job_worker)
                loan_set_ahead(job, loan, !slots);
            slots -= slots && !loan->unstored;
        }
        prefetch_forget(&job->prefetch);
        job_worker_recall_surplus(job->coordinator, job, job_worker);
    }
}
