/* The thread that changes the ledger of one of several coordinators, so that a slow commit delays
 * no heartbeat. It does its jobs in the order given. */
#pragma once

#include "base/deque.h"
#include "ledger/ledger.h"
#include "loop/thread.h"
#include "node/replica/named_files.h"
#include "node/replica/replica_room.h"
#include "store/store.h"
#include "wire/replica.pb-c.h"

#include <stdatomic.h>

/* It has a commit, or the path of a ledger_copy.h to install, or neither, to sweep the store. */
struct replica_job {
    Wire__Commit *commit;
    char *copy;
    struct named_files named; /* a later ledger's, to sweep by; or zeroed */
    /* The outcome. */
    uint64_t applied;
    struct deque loaded;
    struct error error; /* after a failure no job follows */
};

/* The owner sets the first five fields. */
struct replica_applier {
    struct ledger *ledger;
    struct store *store;
    struct replica_room *room;
    void *context;
    void (*done)(void *context, struct replica_job *job); /* on the loop; it may take loaded */
    atomic_bool spares_files;                             /* ends a sweep */
    struct thread thread;
    /* Under the lock. */
    struct deque waiting;
    struct deque finished;
    bool stopping;
};

bool replica_applier_start(struct replica_applier *applier, uv_loop_t *loop, struct error *error);
/* Takes what the job points to. */
void replica_applier_add(struct replica_applier *applier, struct replica_job job);
/* Drops the jobs that have not begun. */
void replica_applier_stop(struct replica_applier *applier);
