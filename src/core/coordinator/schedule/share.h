/* A share is one owner's claim on the pool. This module counts the slots that each owner holds and
 * has had, says which owner is furthest below a fair share, and writes that use to the ledger.
 *
 * An owner's standing is their part of the recent use plus their part of the slots now, and the
 * lowest goes first. Use alone would give one owner all of the slots that come free together, and
 * would shut a heavy user out until a newcomer had caught up.
 *
 * Standings change with time, so nothing is kept in their order. Each share orders its own classes
 * and jobs, and a decision compares the first of each share that has jobs. */
#pragma once

#include "base/buffer.h"
#include "core/coordinator/schedule/task_class.h"
#include "wire/write.pb-c.h"

enum {
    SHARE_HALF_LIFE_MS = 3600 * 1000, /* of recent use */
    SHARE_SLOT =
        1000, /* slots are counted in thousandths, so that milliseconds make microseconds */
};

struct coordinator;
struct loan;

struct share {
    const struct shares *all;
    char *owner;  /* "" for the jobs that have none, whose use the ledger does not keep */
    size_t index; /* among all */
    size_t jobs;
    uint64_t held; /* slots */
    uint64_t gpus;
    double recent_us;
    uint64_t idle_since_ms; /* without jobs, recent_us stays what it was then */
    Wire__Usage unsaved;

    struct class_order classes; /* task_class.c keeps it */
    struct heap gangs;          /* ready.c: the ready queues of jobs that wait to start whole */
};

/* Of the coordinator. A zeroed one is empty. */
struct shares {
    struct deque list;   /* of all owners that the pool has had */
    struct deque active; /* those that have jobs */
    uint64_t counted_ms; /* their use is counted up to this time */
    double recent_us;    /* the sum of theirs */
    double slot_us;      /* a slot that is held counts for so much recent use */
    uint64_t save_ms;    /* when the ledger is next written, or 0 */
    uint64_t unix_offset_ms;
};

/* Of one member: which owners have its slots. Loans that may be queued have no slot of their own,
 * and divide those that are left in proportion to their work. */
struct share_slots {
    uint64_t taken;       /* by the other loans */
    struct buffer queues; /* a record for each owner that has such loans */
};

void shares_recover(struct coordinator *coordinator, const Wire__Recovery *recovery);
/* For a job that begins and one that ends. */
struct share *share_acquire(struct coordinator *coordinator, const char *owner);
void share_release(struct coordinator *coordinator, struct share *share);

/* How many slots the loan's task keeps from others: one, or its part of the cores or the memory. */
uint64_t share_weigh(const struct loan *loan);
/* Counts a loan in with the sign 1, or out with -1. */
void share_count_loan(const struct loan *loan, int sign);
/* Counts the CPU time of an attempt that has ended. */
void share_count_result(const struct job *job, const Wire__Result *result);
/* Brings the standings up to the present, before anything is lent. */
void shares_advance(struct coordinator *coordinator);
/* Writes the use to the ledger from time to time. It comes at the end of each step. */
void shares_save(struct coordinator *coordinator);

/* Of two shares that have jobs. */
bool share_is_before(const struct share *one, const struct share *other);
/* Whether the first is so far before the second that a queue of the second's should drain for it.
 */
bool share_is_owed(const struct share *share, const struct share *holder);
/* The recent use at that time, which is not before the last step. */
double share_recent_us(const struct share *share, uint64_t now_ms);

/* Asserts what the shares hold against the members' slots, and returns how many it visited. */
size_t shares_check(const struct coordinator *coordinator);
void shares_free(struct shares *shares);
