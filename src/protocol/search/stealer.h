/* Decides one thread's part in a search. The library's slots and the simulator drive it, and it
 * does no I/O. It runs subtasks a slice at a time, lends what it can spare, and borrows when it has
 * none.
 *
 * A search is one loan, from the root lender to some peer, and is over when that is repaid. A
 * borrower repays with its total, once its own borrowers have repaid it. Until then the lender
 * keeps a work set that stands for the loan, and takes that up if the borrower is lost. So each
 * subtask is in the final total exactly once, however often it ran.
 *
 * Messages from one peer to another must arrive in order, for as long as both are in the roster.
 */
#pragma once

#include "protocol/search/victim.h"
#include "protocol/search/work_set.h"

#define STEALER_ROOT_LENDER (UINT32_MAX - 1)

enum steal_msg_kind {
    /* From lender to borrower. */
    STEAL_MSG_LEND,   /* loan, work_set: the answer to STEAL_MSG_ASK */
    STEAL_MSG_GIFT,   /* loan, work_set: the same, unasked */
    STEAL_MSG_AUDIT,  /* loan: answered by STEAL_MSG_STATEMENT or STEAL_MSG_REPAY; one at a time */
    STEAL_MSG_RECALL, /* loan: repay it now, with the subtasks that have not run */
    /* From borrower to lender. */
    STEAL_MSG_STATEMENT, /* loan, work_set: this stands for the loan from now on */
    STEAL_MSG_REPAY,     /* loan, work_set */
    STEAL_MSG_ALARM,     /* loan: a subtask has asked for an early stop */
    /* From thief to victim, and back. */
    STEAL_MSG_ASK,
    STEAL_MSG_DENY,
    STEAL_MSG_SLEEP, /* send a gift when there is work to spare */
    /* To the broker, who is first in the roster, and back. */
    STEAL_MSG_WHOM,
    STEAL_MSG_HINT, /* victim */
    STEAL_MSG_RICH,
    STEAL_MSG_POOR,
    STEAL_MSG_KINDS,
};

struct steal_msg {
    enum steal_msg_kind kind;
    uint32_t from;
    uint32_t victim;
    uint64_t loan;
    struct work_set work_set; /* borrowed for one call */
};

/* The peers. An id that has left never comes back. */
struct stealer_roster {
    const uint32_t *ids; /* rising; NULL for 0, 1, 2 and so on */
    uint32_t count;
};

/* No hook may call the stealer. */
struct stealer_terms {
    struct work_set_kind kind;
    enum victim_policy policy;
    uint64_t seed;
    void (*send)(void *context, uint32_t to, const struct steal_msg *steal_msg);
    /* Run these subtasks and their offspring, newest first, but no more than budget of them. The
     * work set lasts until stealer_ran(). */
    void (*run)(void *context, const struct work_set *work_set, uint64_t budget);
    /* Call stealer_wake() after this long. */
    void (*rest)(void *context, uint32_t duration_us);
};

struct stealer;

/* The terms and the roster's ids are borrowed. Peers that begin together count on the first of
 * them to get the root lender's loan. One that comes later is then given the roster again. */
struct stealer *stealer_new(const struct stealer_terms *terms, struct stealer_roster roster,
                            uint32_t id, void *context);
void stealer_start(struct stealer *stealer);
void stealer_wake(struct stealer *stealer);
/* A peer must hear of a newcomer before it hears from it. */
void stealer_set_roster(struct stealer *stealer, struct stealer_roster roster);
void stealer_receive(struct stealer *stealer, const struct steal_msg *steal_msg);
/* rest has the slice's total, and the subtasks that it has left. */
void stealer_ran(struct stealer *stealer, const struct work_set *rest, uint64_t ran,
                 uint64_t took_us);
/* Subtasks that wait here, of the loan that is running. */
size_t stealer_waiting(const struct stealer *stealer);
void stealer_free(struct stealer *stealer);

/* VICTIM_NONE if it is not there. */
uint32_t stealer_place(struct stealer_roster roster, uint32_t id);
