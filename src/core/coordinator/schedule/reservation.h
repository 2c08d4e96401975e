/* Keeps a wide task from starving behind narrow ones. A class whose turn has come, and for which
 * no worker has room, reserves one worker that could hold it. What that worker frees then goes only
 * to tasks that cannot delay the wide one, since they leave enough of all that it needs, and to
 * jobs that outrank it. A lower share does not, or the wide task would lose its turn whenever the
 * others had let go of a slot. lend.c makes reservations and heeds them. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "core/coordinator/schedule/task_class.h"

#include <stdbool.h>
#include <stdint.h>

struct coordinator;
struct job;
struct member;

struct reservation {
    struct task_class *task_class;
    struct member *member;
    struct rank rank; /* of the first job in line for it */
    bool changed;     /* its class or its worker has, since the last review */
    bool used;        /* its owner has had their turn there */
};

struct reservations {
    struct map by_class; /* by its key */
    struct map by_node;
    struct deque changed;
};

/* NULL if the worker is not reserved. */
const struct reservation *reservation_at(const struct coordinator *coordinator,
                                         const struct member *member);
/* The first job in line for it. */
const struct job *reservation_job(const struct reservation *reservation);
/* Whether a task of that class would delay the one that waits. */
bool reservation_is_delayed(const struct reservation *reservation,
                            const struct task_class *task_class);
/* Whether a task of that class and rank may take room on the worker. */
bool reservation_allows(const struct coordinator *coordinator, const struct member *member,
                        const struct task_class *task_class, const struct rank *rank);

/* Whether the class, which has no room on the worker now, could reserve it. */
bool reservation_is_possible(const struct coordinator *coordinator,
                             const struct task_class *task_class, const struct member *member);
void reservation_make(struct coordinator *coordinator, struct task_class *task_class,
                      struct member *member);
/* A task of the queue has been lent to the worker. */
void reservation_note_loan(struct coordinator *coordinator, const struct ready_queue *queue,
                           const struct member *member);
/* These two have the next review look at the reservation of the class or the worker, if any. */
void reservation_note_class(struct coordinator *coordinator, const struct task_class *task_class);
void reservation_note_member(struct coordinator *coordinator, const struct member *member);
/* Ends those that have been used, or have lost their purpose. Returns whether there was one. */
bool reservations_review(struct coordinator *coordinator);
/* Ends the worker's, if it has one. */
void reservation_cancel(struct coordinator *coordinator, const struct member *member);
/* Asserts that those which await no review still have their purpose, and returns their number. */
size_t reservations_check(const struct coordinator *coordinator);
void reservations_free(struct coordinator *coordinator);
