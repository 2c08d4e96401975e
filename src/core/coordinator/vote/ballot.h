/* A ballot holds a task that runs more than once, under --agree, --copies or --speculate, with the
 * loans of its copies and their results, which are its votes. lend.c opens it, and vote_count.c
 * decides it.
 *
 * Votes are not written to the ledger. Each stays unsettled until the ballot closes, so its worker
 * keeps it on disk and casts it again after a restart. */
#pragma once

#include "protocol/vote_groups.h"
#include "wire/message.h"

struct coordinator;
struct job;
struct job_worker;
struct loan;
struct member;

enum {
    BALLOT_MAX_WAITING = 256, /* of a job, with no copy on loan; then no fresh task starts */
    BALLOT_SPARE_COPIES = 2,  /* --speculate */
    BALLOT_RETURN_MS = 60000, /* for which an undecided vote waits for a worker that has left */
};

struct ballot {
    Wire__Task *task;
    struct deque loans;
    struct vote_groups vote_groups;
    uint32_t spares;
    uint32_t wanted;           /* copies that should be lent now */
    char *trouble;             /* why it can have no outcome */
    Wire__Result__Cause cause; /* of that trouble */
};

/* The open ballots of one job. */
struct ballots {
    struct deque list;    /* oldest first */
    size_t copies_wanted; /* by all of them */
};

/* Takes ownership of the task. */
struct ballot *ballot_open(struct job *job, Wire__Task *task);
struct ballot *ballot_of(const struct job *job, uint64_t task);
/* Whether the node has a copy or has voted. */
bool ballot_involves(const struct ballot *ballot, uint64_t node);
/* One that wants a copy from this worker, or with spare, one that could use it. */
struct ballot *ballot_choose(const struct coordinator *coordinator, const struct job *job,
                             const struct member *member, bool spare);
/* Opens a loan of another copy, and returns its task. */
Wire__Task *ballot_lend(struct job *job, struct ballot *ballot, struct job_worker *job_worker,
                        uint64_t lease, bool spare);
void ballot_cast(struct coordinator *coordinator, const struct job *job, struct ballot *ballot,
                 struct job_worker *job_worker, const Wire__Result *result);
/* Whether the result is a vote that has been cast. */
bool ballot_holds(const struct job *job, const Wire__Result *result);
/* Ends its loans, settles its votes and frees it. The caller has taken its task, or leaves it. */
void ballot_close(struct coordinator *coordinator, struct job *job, struct ballot *ballot);
/* A copy's loan has closed, or no longer counts. */
void ballot_drop_loan(struct ballot *ballot, const struct loan *loan);
void ballot_set_wanted(struct job *job, struct ballot *ballot, size_t wanted);
/* Takes ownership of why, which says why the ballot can have no outcome. */
void ballot_fail(struct ballot *ballot, Wire__Result__Cause cause, char *why);
/* Takes --compare's answer about the pair that was being compared. */
void ballot_compared(struct ballot *ballot, bool same);
/* Gives the task to the caller, which must then close the ballot. */
Wire__Task *ballot_take_task(struct ballot *ballot);

/* Asserts their invariants, and returns how many ballots it visited. */
size_t ballots_check(const struct ballots *ballots);
void ballots_free(struct ballots *ballots);
