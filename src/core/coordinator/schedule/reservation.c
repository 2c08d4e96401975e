#include "core/coordinator/schedule/reservation.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/placement.h"

#include <stdlib.h>

const struct reservation *reservation_at(const struct coordinator *coordinator,
                                         const struct member *member)
{
    return map_get(&coordinator->reservations.by_node, member->node);
}

const struct job *reservation_job(const struct reservation *reservation)
{
    const struct ready_queue *queue =
        placement_choose(reservation->task_class, reservation->member);
    return queue ? queue->job : NULL;
}

static bool is_outranked(const struct reservation *reservation, int32_t priority)
{
    const struct job *job = reservation_job(reservation);
    return !job || priority > job->spec->priority;
}

bool reservation_allows(const struct coordinator *coordinator, const struct member *member,
                        const struct task_class *task_class, int32_t priority)
{
    const struct reservation *reservation = reservation_at(coordinator, member);
    return !reservation || reservation->task_class == task_class ||
           is_outranked(reservation, priority) ||
           !usage_delays(&member->usage, task_class_needs(task_class),
                         task_class_needs(reservation->task_class), member->hello);
}

/* Where the class runs all that fit, the end of one of them frees just what the next needs. */
static bool would_gain(const struct task_class *task_class, const struct member *member)
{
    size_t own = 0;
    const struct loan *loan;
    TAILQ_FOREACH (loan, &member->loans, of_member)
        own += !loan->unstored && task_class_matches(task_class, loan_needs(loan));
    return member_takes_work(member) && own < placement_fit(member, task_class->terms) &&
           placement_choose(task_class, member);
}

bool reservation_is_possible(const struct coordinator *coordinator,
                             const struct task_class *task_class, const struct member *member)
{
    if (map_get(&coordinator->reservations.by_class, task_class->key) ||
        !would_gain(task_class, member))
        return false;
    const struct reservation *other = reservation_at(coordinator, member);
    return !other || is_outranked(other, placement_choose(task_class, member)->rank.priority);
}

void reservation_make(struct coordinator *coordinator, struct task_class *task_class,
                      struct member *member)
{
    reservation_cancel(coordinator, member);
    struct reservation *reservation = alloc_zeroed(1, sizeof *reservation);
    *reservation = (struct reservation){task_class, member, false};
    task_class->references++;
    map_put(&coordinator->reservations.by_class, task_class->key, reservation);
    map_put(&coordinator->reservations.by_node, member->node, reservation);
}

void reservation_note_loan(struct coordinator *coordinator, const struct task_class *task_class,
                           const struct member *member)
{
    struct reservation *reservation = map_get(&coordinator->reservations.by_node, member->node);
    if (reservation && reservation->task_class == task_class)
        reservation->used = true;
}

void reservation_cancel(struct coordinator *coordinator, const struct member *member)
{
    struct reservation *reservation = map_take(&coordinator->reservations.by_node, member->node);
    if (!reservation)
        return;
    map_take(&coordinator->reservations.by_class, reservation->task_class->key);
    task_class_release(&coordinator->classes, reservation->task_class);
    free(reservation);
}

static bool end_all(struct coordinator *coordinator, bool only_spent)
{
    struct deque members = {0};
    size_t cursor = 0;
    for (const struct reservation *reservation;
         (reservation = map_next(&coordinator->reservations.by_node, &cursor));)
        if (!only_spent || reservation->used ||
            !would_gain(reservation->task_class, reservation->member))
            deque_push_back(&members, reservation->member);
    const bool any = members.count;
    while (members.count)
        reservation_cancel(coordinator, deque_pop_front(&members));
    deque_free(&members, NULL);
    return any;
}

bool reservations_review(struct coordinator *coordinator)
{
    return coordinator->reservations.by_node.count && end_all(coordinator, true);
}

void reservations_free(struct coordinator *coordinator)
{
    end_all(coordinator, false);
    map_free(&coordinator->reservations.by_class, NULL);
    map_free(&coordinator->reservations.by_node, NULL);
}
