/* Decides what follows when a result's files do not reach the coordinator (EVENT_UNFETCHED). If the
 * worker or its link is at fault, the task runs again.
 *
 * If the coordinator's own disk is, that is no fault of the task or of its worker. The loan stays
 * open but gives up its slot, the result waits at the worker, and the coordinator asks for one such
 * result again now and then. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;
struct loan;

enum {
    UNSTORED_MAX = 64, /* then the job starts no more tasks */
    UNSTORED_FIRST_PAUSE_MS = 1000,
    UNSTORED_LONGEST_PAUSE_MS = 30000,
};

/* Of one job. */
struct unstored {
    struct deque loans; /* the next to be asked for is first */
    char *trouble;      /* the latest */
    uint64_t pause_ms;
    uint64_t ask_ms;
};

/* The result's files could not be fetched, for the fault of this node's disk or else of its worker.
 * In the second case the task runs again. */
void unstored_receive(struct coordinator *coordinator, uint64_t from, const Wire__Result *result,
                      bool own_fault, const char *trouble);
void unstored_advance(struct coordinator *coordinator, struct job *job);
/* The loan is being closed. */
void unstored_drop_loan(struct unstored *unstored, const struct loan *loan);
void unstored_free(struct unstored *unstored);
