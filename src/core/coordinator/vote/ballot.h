/* A task that runs more than once: under --agree, --copies or --speculate.
 *
 * Votes are not written to the ledger. Each stays unsettled until the ballot closes, so its worker
 * keeps it on disk and casts it again after a restart. */
#pragma once

#include "core/coordinator/loan.h"
#include "protocol/vote_groups.h"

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
    uint32_t wanted; /* copies that should be lent now */
    char *trouble;   /* why it can have no outcome */
};

/* Takes the task. */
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
void ballot_free(void *pointer);

/* tally.c: closes the ballots that have an outcome, and says what the others want. */
void vote_count_advance(struct coordinator *coordinator, struct job *job);
/* The job has ended. */
void vote_count_abandon(struct coordinator *coordinator, struct job *job);
/* Nodes in good standing that could run the job's tasks. */
size_t vote_count_count_electors(const struct coordinator *coordinator, const struct job *job,
                                 const struct ballot *except);

/* compare.c: which votes say the same. True once every vote has its vote group. */
bool compare_votes(struct coordinator *coordinator, struct job *job, struct ballot *ballot);
void compare_answered(struct coordinator *coordinator, uint64_t id, bool same, const char *trouble);
