/* Lets the threads of one member share its messaging and its carrier, under one lock. Every call of
 * muster/message.h goes through it, and messages make progress even while no call is under way.
 *
 * A thread that waits drives the carrier itself, so that no message is handed from one thread to
 * another. It spins briefly, and then one such thread, the watcher, sleeps on the carrier and the
 * others on a condition. The I/O thread watches whenever no caller does. While calls come in quick
 * succession and leave nothing under way, it naps instead, since each arrival would wake it. */
#pragma once

#include "api/message/carrier.h"

#include <pthread.h>

struct member_threads {
    struct messaging messaging;
    struct carrier *carrier;

    /* The rest is private. */
    pthread_mutex_t lock;
    pthread_cond_t news;
    pthread_cond_t rest; /* of the I/O thread */
    pthread_t thread;
    int alarm; /* an eventfd that wakes the watcher of a carrier with no futex */
    uint64_t now_us;
    uint64_t due_us; /* of the next turn */
    uint64_t told;   /* the messaging's news, when the waiters last heard */
    uint64_t turned; /* its news and what it had begun, at this call's last turn */
    uint64_t entries;
    uint64_t watched_until_us;
    uint32_t waiters, sleepers;
    int64_t spins_from_us;
    enum { MEMBER_THREADS_AWAKE, MEMBER_THREADS_NAPPING, MEMBER_THREADS_PARKED } io_state;
    bool watched;
    bool closing;
};

/* Takes the carrier, even on failure. */
bool member_threads_open(struct member_threads *member_threads, struct carrier *carrier,
                         struct error *error);
void member_threads_close(struct member_threads *member_threads);
/* From exit(). It tells the others and frees nothing, since other threads may still run. */
void member_threads_exit(struct member_threads *member_threads);

/* The messaging may be used between these two. The first returns the deadline for a timeout. */
uint64_t member_threads_enter(struct member_threads *member_threads, uint32_t timeout_ms);
void member_threads_leave(struct member_threads *member_threads);
/* The halves of member_threads_enter(), for a call that sends before it reads the clock. It needs
 * the second only if it waits. */
void member_threads_lock(struct member_threads *member_threads);
uint64_t member_threads_deadline(struct member_threads *member_threads, uint32_t timeout_ms);

/* Between those. False at the deadline. It spins longer if the other side has bytes to move. */
typedef bool member_threads_test(const void *subject);
bool member_threads_wait(struct member_threads *member_threads, member_threads_test *test,
                         const void *subject, uint64_t deadline_ms, size_t bytes);
enum messaging_status member_threads_finish(struct member_threads *member_threads,
                                            const struct op *op, size_t bytes);
