#include "core/coordinator/schedule/reservation.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/placement.h"

#include <assert.h>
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

bool reservation_is_delayed(const struct reservation *reservation,
                            const struct task_class *task_class)
{
    const struct member *member = reservation->member;
    return usage_delays(&member->usage, task_class_needs(task_class),
                        task_class_needs(reservation->task_class), member->hello);
}

bool reservation_allows(const struct coordinator *coordinator, const struct member *member,
                        const struct task_class *task_class, const struct rank *rank)
{
    const struct reservation *reservation = reservation_at(coordinator, member);
    return !reservation || reservation->task_class == task_class ||
           rank_outranks(rank, &reservation->rank) ||
           !reservation_is_delayed(reservation, task_class);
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
    return !other || rank_outranks(&placement_choose(task_class, member)->rank, &other->rank);
}

void reservation_make(struct coordinator *coordinator, struct task_class *task_class,
                      struct member *member)
{
    reservation_cancel(coordinator, member);
    struct reservation *reservation = alloc_zeroed(1, sizeof *reservation);
    *reservation = (struct reservation){.task_class = task_class,
                                        .member = member,
                                        .rank = placement_choose(task_class, member)->rank};
    task_class->references++;
    map_put(&coordinator->reservations.by_class, task_class->key, reservation);
    map_put(&coordinator->reservations.by_node, member->node, reservation);
}

static void note_change(struct reservations *reservations, struct reservation *reservation)
{
    if (!reservation || reservation->changed)
        return;
    reservation->changed = true;
    deque_push_back(&reservations->changed, reservation);
}

/* Otherwise an owner could keep a worker from all others, by passing their own reservation. */
static bool takes_turn_of(const struct ready_queue *queue, const struct reservation *reservation)
{
    return queue->task_class == reservation->task_class ||
           (queue->rank.share == reservation->rank.share &&
            queue->rank.share->all->active.count > 1 &&
            rank_outranks(&queue->rank, &reservation->rank));
}

void reservation_note_loan(struct coordinator *coordinator, const struct ready_queue *queue,
                           const struct member *member)
{
    struct reservation *reservation = map_get(&coordinator->reservations.by_node, member->node);
    if (reservation && takes_turn_of(queue, reservation))
        reservation->used = true;
    note_change(&coordinator->reservations, reservation);
}

void reservation_note_class(struct coordinator *coordinator, const struct task_class *task_class)
{
    struct reservations *reservations = &coordinator->reservations;
    note_change(reservations, map_get(&reservations->by_class, task_class->key));
}

void reservation_note_member(struct coordinator *coordinator, const struct member *member)
{
    struct reservations *reservations = &coordinator->reservations;
    note_change(reservations, map_get(&reservations->by_node, member->node));
}

void reservation_cancel(struct coordinator *coordinator, const struct member *member)
{
    struct reservation *reservation = map_take(&coordinator->reservations.by_node, member->node);
    if (!reservation)
        return;
    map_take(&coordinator->reservations.by_class, reservation->task_class->key);
    if (reservation->changed)
        deque_remove(&coordinator->reservations.changed, reservation);
    /* The classes that it has turned away look again. */
    member_table_vacate(&coordinator->members, reservation->member);
    task_class_release(&coordinator->classes, reservation->task_class);
    free(reservation);
}

bool reservations_review(struct coordinator *coordinator)
{
    bool any = false;
    for (struct reservation *reservation;
         (reservation = deque_pop_front(&coordinator->reservations.changed));) {
        reservation->changed = false;
        if (!reservation->used && would_gain(reservation->task_class, reservation->member)) {
            const struct rank rank = ready_rank(reservation_job(reservation));
            if (rank_outranks(&reservation->rank, &rank)) {
                member_table_vacate(&coordinator->members, reservation->member);
                any = true;
            }
            reservation->rank = rank;
        } else {
            reservation_cancel(coordinator, reservation->member);
            any = true;
        }
    }
    return any;
}

size_t reservations_check(const struct coordinator *coordinator)
{
    size_t cursor = 0;
    for (const struct reservation *reservation;
         (reservation = map_next(&coordinator->reservations.by_node, &cursor));)
        assert(reservation->changed ||
               (!reservation->used && member_takes_work(reservation->member) &&
                reservation->task_class->queues.count));
    return coordinator->reservations.by_node.count;
}

void reservations_free(struct coordinator *coordinator)
{
    size_t cursor = 0;
    for (const struct reservation *reservation;
         (reservation = map_next(&coordinator->reservations.by_node, &cursor));)
        task_class_release(&coordinator->classes, reservation->task_class);
    map_free(&coordinator->reservations.by_class, NULL);
    map_free(&coordinator->reservations.by_node, free);
    deque_free(&coordinator->reservations.changed, NULL);
}
