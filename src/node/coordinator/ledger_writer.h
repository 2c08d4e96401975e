/* Commits the ledger's writes in groups, off the loop's thread. */
#pragma once

#include "ledger/ledger.h"
#include "loop/thread.h"
#include "wire/message.h"

/* Called on the loop. */
struct scribe_hooks {
    void *context;
    void (*loaded)(void *context, const Wire__Loaded *tasks);
    void (*committed)(void *context, uint64_t writes);
    /* The disk is full; or with NULL, it has room again. Only with a reserve. */
    void (*disk)(void *context, const char *trouble);
    /* Nothing is written after this. */
    void (*failed)(void *context, const char *why);
};

/* Regular files that a commit speaks for, and which are synced before it. */
struct scribe_outputs {
    int fds[2];
    size_t count;
};

struct scribe;

/* The ledger is the scribe's alone until scribe_finish(). With a reserve
 * (node/coordinator/reserve.h), a commit that finds the disk full waits for room. Without, it
 * fails. */
struct scribe *scribe_new(struct ledger *ledger, const char *reserve, struct scribe_outputs outputs,
                          const struct scribe_hooks *hooks);
bool scribe_start(struct scribe *scribe, uv_loop_t *loop, struct error *error);
void scribe_write(struct scribe *scribe, const Wire__Write *write, bool urgent, bool tied);
/* Commits what is left and ends the thread. */
bool scribe_finish(struct scribe *scribe, struct error *error);
void scribe_free(struct scribe *scribe);
