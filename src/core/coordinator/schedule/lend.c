#include "core/coordinator/schedule/lend.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/flow/locality.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/schedule/lend_ahead.h"
#include "core/coordinator/schedule/placement.h"
#include "wire/quorum.h"
#include "wire/range.h"

#include <sys/param.h>

static void lend_copy(struct job *job, struct ballot *ballot, struct member *member, bool spare)
{
    struct job_worker *job_worker = job_worker_of(job, member);
    loan_batch_add(
        job, job_worker,
        ballot_lend(job, ballot, job_worker, coordinator_issue_leases(job->coordinator, 1), spare));
}

void lend_task(struct job *job, Wire__Task *task, struct member *member, bool ahead)
{
    struct coordinator *coordinator = job->coordinator;
    if (task->trouble[0]) {
        result_commit_refuse(coordinator, job, task, WIRE__RESULT__CAUSE__OTHER, task->trouble);
        return;
    }
    if (quorum_duplicates(job->spec)) {
        lend_copy(job, ballot_open(job, task), member, false);
        return;
    }
    task->lease = job->spec->as_one ? gang_result_lease(coordinator, job, task)
                                    : coordinator_issue_leases(coordinator, range_count(task));
    task->hops = 0;
    struct job_worker *job_worker = job_worker_of(job, member);
    loan_set_ahead(job, loan_open(job, job_worker, task, NULL), ahead || task->count);
    loan_batch_add(job, job_worker, task);
}

static void serve(struct ready_queue *queue, struct member *member)
{
    struct job *job = queue->job;
    struct ballot *ballot = ballot_choose(job->coordinator, job, member, false);
    Wire__Task *task = ballot ? NULL : placement_find_constrained(queue, member);
    if (task)
        task_queue_take_constrained(queue, task);
    else if (!ballot)
        task = locality_take(queue, member);
    if (ballot)
        lend_copy(job, ballot, member, false);
    else
        lend_task(job, task ? task : task_queue_take(queue, lend_ahead_range(job, member)), member,
                  false);
    reservation_note_loan(job->coordinator, queue, member);
    ready_update(job);
    /* A refused task leaves the slot free. */
    member_table_vacate(&job->coordinator->members, member);
}

static bool has_room(const struct task_class *task_class, const struct member *member)
{
    return usage_has_room(&member->usage, task_class_needs(task_class), member->hello) &&
           placement_fit(member, task_class->terms);
}

/* The leases from fresh on are this step's. A worker that has got one is not reserved, so that
 * a job of narrow tasks gets a whole worker in its turn, and not one slot of it. */
static bool may_reserve(const struct coordinator *coordinator, const struct task_class *task_class,
                        const struct member *member, uint64_t fresh)
{
    return member->last_lease < fresh && reservation_is_possible(coordinator, task_class, member);
}

struct match {
    struct ready_queue *queue; /* NULL if no worker has room */
    struct member *member;     /* then the best one to reserve, or NULL */
    bool unsettled; /* a worker was ruled out by something that may change with no news from it */
};

/* A task prefers the worker that has its input. */
static struct match match_origin(struct coordinator *coordinator, struct ready_queue *queue)
{
    for (size_t i = 0; i < locality_count_candidates(queue); i++) {
        struct member *member =
            member_find(coordinator, ((const Wire__Task *)deque_at(&queue->tasks, i))->origin);
        if (member && member_takes_work(member) && has_room(queue->task_class, member) &&
            placement_suits(queue, member) &&
            reservation_allows(coordinator, member, queue->task_class, &queue->rank))
            return (struct match){queue, member, false};
    }
    return (struct match){0};
}

static struct match match_vacancy(struct coordinator *coordinator, struct task_class *task_class,
                                  uint64_t fresh)
{
    struct member_table *members = &coordinator->members;
    const uint64_t end = member_table_vacancy_end(members);
    const struct ready_queue *first = heap_first(&task_class->queues);
    struct match match = {0};
    for (struct member *member;
         (member = member_table_next_vacant(members, &task_class->next_vacancy, end));) {
        if (!has_room(task_class, member)) {
            if ((!match.member || member->borrowed < match.member->borrowed) &&
                may_reserve(coordinator, task_class, member, fresh))
                match.member = member;
            continue;
        }
        if (!reservation_allows(coordinator, member, task_class, &first->rank))
            continue;
        struct ready_queue *queue = placement_choose(task_class, member);
        if (queue && reservation_allows(coordinator, member, task_class, &queue->rank))
            return (struct match){queue, member, false};
        member_table_vacate(members, member);
        match.unsettled = true;
    }
    return match;
}

struct vacancy {
    const struct coordinator *coordinator;
    const struct member *member;
    uint64_t fresh;
};

static bool fits_when_empty(const struct task_class *task_class, void *context)
{
    return placement_fit(((const struct vacancy *)context)->member, task_class->terms);
}

static bool fits_now(const struct task_class *task_class, void *context)
{
    return has_room(task_class, ((const struct vacancy *)context)->member);
}

static bool fills_in(const struct task_class *task_class, void *context)
{
    const struct vacancy *vacancy = context;
    return has_room(task_class, vacancy->member) &&
           !reservation_is_delayed(reservation_at(vacancy->coordinator, vacancy->member),
                                   task_class);
}

static struct ready_queue *choose_parked(const struct task_class *task_class,
                                         struct ready_queue *best, void *context)
{
    const struct vacancy *vacancy = context;
    const struct member *member = vacancy->member;
    struct ready_queue *first = heap_first(&task_class->queues);
    if (task_class->state != TASK_CLASS_PARKED || member->vacancy <= task_class->next_vacancy ||
        (best && !ready_queue_is_before(first, best)))
        return best;
    const bool is_useful =
        has_room(task_class, member)
            ? reservation_allows(vacancy->coordinator, member, task_class, &first->rank)
            : may_reserve(vacancy->coordinator, task_class, member, vacancy->fresh);
    return is_useful ? first : best;
}

static struct ready_queue *search_all(const struct coordinator *coordinator,
                                      const struct class_search *search, struct ready_queue *best)
{
    const struct deque *shares = &coordinator->shares.active;
    for (size_t i = 0; i < shares->count; i++)
        best = class_index_find(&((const struct share *)deque_at(shares, i))->classes.index, search,
                                best);
    return best;
}

/* Wakes the first parked class that could use or reserve the worker, if there is one that comes
 * before the rival. The rival may be NULL. */
static bool wake_for(struct coordinator *coordinator, const struct member *member, uint64_t fresh,
                     struct ready_queue *rival)
{
    struct task_classes *classes = &coordinator->classes;
    if (member->vacancy <= classes->next_vacancy)
        return false;
    struct vacancy vacancy = {coordinator, member, fresh};
    struct class_search search = {fills_in, choose_parked, &vacancy, NULL};
    const struct reservation *reservation = reservation_at(coordinator, member);
    struct ready_queue *best = rival;
    if (reservation) {
        if (reservation->task_class->queues.count)
            best = choose_parked(reservation->task_class, best, &vacancy);
        best = search_all(coordinator, &search, best);
        search.to_outrank = &reservation->rank;
    }
    search.fits = member->last_lease < fresh ? fits_when_empty : fits_now;
    best = search_all(coordinator, &search, best);
    if (best != rival)
        task_class_wake(classes, best->task_class);
    return best != rival;
}

/* Shows the new vacancies to the parked classes, until one of those wakes. */
static bool wake_any(struct coordinator *coordinator, uint64_t fresh)
{
    uint64_t cursor = coordinator->classes.next_vacancy;
    for (const struct member *member;
         (member = member_table_next_vacant(&coordinator->members, &cursor, UINT64_MAX));
         coordinator->classes.next_vacancy = cursor)
        if (wake_for(coordinator, member, fresh, NULL))
            return true;
    return false;
}

/* Returns false if lending must wait for the ledger. */
static bool take_turn(struct coordinator *coordinator, struct ready_queue *first,
                      const struct job *gang, uint64_t fresh)
{
    struct task_class *task_class = first->task_class;
    const uint64_t cursor = task_class->next_vacancy;
    struct match match = match_origin(coordinator, first);
    match = match.queue ? match : match_vacancy(coordinator, task_class, fresh);
    if (match.member &&
        wake_for(coordinator, match.member, fresh, match.queue ? match.queue : first)) {
        task_class->next_vacancy = cursor;
    } else if (!match.queue) {
        if (match.member)
            reservation_make(coordinator, task_class, match.member);
        if (match.unsettled)
            task_class_set_aside(&coordinator->classes, task_class);
        else
            task_class_park(task_class);
    } else if (ready_is_pending(match.queue->job) || gang_holds_back(gang, &match.queue->rank)) {
        member_table_vacate(&coordinator->members, match.member);
        if (ready_is_pending(match.queue->job))
            return false;
        task_class_set_aside(&coordinator->classes, task_class);
    } else {
        serve(match.queue, match.member);
    }
    return true;
}

/* The first queue of the classes that are awake, unless the gang holds them all back. */
static struct ready_queue *find_first(const struct coordinator *coordinator, const struct job *gang)
{
    struct ready_queue *first = NULL;
    for (size_t i = 0; i < coordinator->shares.active.count; i++) {
        const struct share *share = deque_at(&coordinator->shares.active, i);
        const struct task_class *task_class = heap_first(&share->classes.awake);
        struct ready_queue *queue = task_class ? heap_first(&task_class->queues) : NULL;
        if (queue && !gang_holds_back(gang, &queue->rank) &&
            (!first || ready_queue_is_before(queue, first)))
            first = queue;
    }
    return first;
}

static void fill_slots(struct coordinator *coordinator, const struct job *gang, uint64_t fresh)
{
    member_table_compact(&coordinator->members);
    for (bool goes_on = true; goes_on && coordinator->members.vacant;) {
        struct ready_queue *first = find_first(coordinator, gang);
        goes_on = first ? take_turn(coordinator, first, gang, fresh) : wake_any(coordinator, fresh);
    }
    task_classes_restore(&coordinator->classes);
}

/* Offers each vacancy to one job, outside the order, for as long as lend_to takes some. */
static void offer_vacancies(struct job *job, bool (*lend_to)(struct job *, struct member *))
{
    uint64_t cursor = 0;
    for (struct member *member;
         (member = member_table_next_vacant(&job->coordinator->members, &cursor, UINT64_MAX));)
        if (has_room(job->queue.plain.task_class, member) && placement_admits(job, member) &&
            !lend_to(job, member))
            return;
}

static bool lend_lost_task(struct job *job, struct member *member)
{
    if (placement_suits(&job->queue.plain, member))
        serve(&job->queue.plain, member);
    return job->readiness.ready;
}

static bool lend_spare_copy(struct job *job, struct member *member)
{
    struct ballot *ballot = reservation_at(job->coordinator, member)
                                ? NULL
                                : ballot_choose(job->coordinator, job, member, true);
    if (ballot)
        lend_copy(job, ballot, member, true);
    return !job_is_at_cap(job);
}

static bool is_speculating(const struct job *job)
{
    return job->spec->speculate && job->ballots.list.count && job_may_start(job) &&
           !job_is_at_cap(job) && job_is_all_lent(job) &&
           !coordinator_awaits_reports(job->coordinator, job) &&
           !retry_awaits_commit(job->coordinator, job);
}

void lend_all(struct coordinator *coordinator)
{
    if (coordinator->disk_trouble)
        return;
    const struct deque *touched = &coordinator->touched;
    const uint64_t fresh = coordinator->last_lease + 1;
    for (size_t i = 0; i < touched->count; i++) {
        struct job *job = deque_at(touched, i);
        if (job->readiness.ready && gang_goes_on(job))
            offer_vacancies(job, lend_lost_task);
    }
    struct job *gang;
    reservations_review(coordinator);
    do {
        gang = gang_find_first(coordinator);
        fill_slots(coordinator, gang, fresh);
    } while (reservations_review(coordinator) || (gang && gang_start(coordinator, gang)));
    for (size_t i = 0; i < touched->count; i++) {
        struct job *job = deque_at(touched, i);
        if (!is_speculating(job))
            continue;
        const struct rank rank = ready_rank(job);
        if (!gang_holds_back(gang, &rank))
            offer_vacancies(job, lend_spare_copy);
    }
    /* A worker starts loans as they come, so one job's queue must not overtake another's slot. */
    for (size_t i = 0; touched->count > 1 && i < touched->count; i++)
        loan_batch_send(coordinator, deque_at(touched, i));
    lend_ahead_fill(coordinator, gang);
}
