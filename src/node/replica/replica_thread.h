/* Runs a replica (replica/replica.h) on a real machine. It has a thread and a loop of its own, so a
 * busy coordinator misses no heartbeat. That thread has the pool's port, and the ledger and the
 * store are its to change. All that is declared here is for other threads. */
#pragma once

#include "base/deque.h"
#include "ledger/ledger.h"
#include "link/credentials.h"
#include "node/replica/replica_room.h"
#include "node/replica/replica_view.h"
#include "store/store.h"

struct replica_thread_hooks {
    void *context;
    /* These two are called on the owner's loop. The second takes a member's or a client's socket.
     */
    void (*changed)(void *context); /* the view */
    void (*adopt)(void *context, int fd, const char *address);
    /* These two are called on any thread. The second must end the process or replace it, since
     * other threads may be waiting for commits that will never come. */
    void (*note)(void *context, const char *text);
    void (*ended)(void *context, enum replica_end end, const char *why);
};

/* All that it points to must outlast the thread. */
struct replica_thread_parts {
    uv_loop_t *owner;
    const char *log_path;
    struct ledger *ledger;
    struct store *store;
    struct replica_room *room;
    const struct credentials *authority; /* with addresses to try, until it knows the members */
    const char *description;
    int listener;    /* it is taken, even on failure */
    bool is_running; /* as a lone coordinator until now, so its lead is no new start */
    bool recovers;
    struct replica_thread_hooks hooks;
};

struct replica_thread;

struct replica_thread *replica_thread_start(const struct replica_thread_parts *parts,
                                            struct error *error);
/* Gives a copy. */
void replica_thread_view(struct replica_thread *self, struct replica_view *view);

/* Returns when it leads and nobody else can. */
void replica_thread_await_lease(struct replica_thread *self);
/* The commit of node/replica/replicator.h. */
void replica_thread_commit(void *context, Wire__Commit *commit, struct deque *loaded);
void replica_thread_set_roll(struct replica_thread *self, const uint64_t *ids, size_t count);
/* Whether connections go to the adopt hook. */
void replica_thread_serve(struct replica_thread *self, bool serves);
/* Hands over if it leads, ends the thread and frees it. No commit may be under way. */
void replica_thread_stop(struct replica_thread *self);
