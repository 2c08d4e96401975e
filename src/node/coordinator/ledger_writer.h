/* This is where a result becomes durable. The node hands over each EFFECT_WRITE, and a thread
 * commits them to the ledger in groups, in the order given. The committed hook then says how many
 * writes have reached the disk. Nothing may be acknowledged to a worker or a client before that. */
#pragma once

#include "ledger/ledger.h"
#include "loop/thread.h"
#include "node/replica/replicator.h"
#include "wire/message.h"

/* Called on the loop. */
struct ledger_writer_hooks {
    void *context;
    void (*loaded)(void *context, const Wire__Loaded *tasks);
    void (*committed)(void *context, uint64_t writes);
    /* The disk is full; or with NULL, it has room again. Only with a reserve. */
    void (*disk)(void *context, const char *trouble);
    /* Nothing is written after this. */
    void (*failed)(void *context, const char *why);
};

/* Regular files that a commit speaks for, and which are synced before it. */
struct ledger_writer_outputs {
    int fds[2];
    size_t count;
};

struct ledger_writer;

/* The ledger is the ledger writer's alone until ledger_writer_finish(). With a reserve
 * (node/coordinator/reserve.h), a commit that finds the disk full waits for room. Without, it
 * fails. The replicator may be NULL. */
struct ledger_writer *ledger_writer_new(struct ledger *ledger, const char *reserve,
                                        struct replicator *replicator,
                                        struct ledger_writer_outputs outputs,
                                        const struct ledger_writer_hooks *hooks);
bool ledger_writer_start(struct ledger_writer *ledger_writer, uv_loop_t *loop, struct error *error);
void ledger_writer_write(struct ledger_writer *ledger_writer, const Wire__Write *write, bool urgent,
                         bool tied);
/* Makes what has been written so far urgent. */
void ledger_writer_hurry(struct ledger_writer *ledger_writer);
/* Commits what is left and ends the thread. */
bool ledger_writer_finish(struct ledger_writer *ledger_writer, struct error *error);
void ledger_writer_free(struct ledger_writer *ledger_writer);
