/* The threads of one member, which share its post under one lock.
 *
 * A thread that waits drives the carrier itself, so that no message is handed from one thread to
 * another. It spins briefly, and then one such thread, the watcher, sleeps on the carrier and the
 * others on a condition. The I/O thread watches whenever no caller does. While calls come in quick
 * succession and leave nothing under way, it naps instead, since each arrival would wake it. */
#pragma once

#include "api/message/carrier.h"

#include <pthread.h>

struct team {
    struct post post;
    struct carrier *carrier;

    /* The rest is private. */
    pthread_mutex_t lock;
    pthread_cond_t news;
    pthread_cond_t rest; /* of the I/O thread */
    pthread_t thread;
    int alarm; /* an eventfd that wakes the watcher of a carrier with no bell */
    uint64_t now_us;
    uint64_t due_us; /* of the next turn */
    uint64_t told;   /* the post's news, when the waiters last heard */
    uint64_t entries;
    uint64_t watched_until_us;
    uint32_t waiters, sleepers;
    uint32_t misses;
    enum { TEAM_AWAKE, TEAM_NAPPING, TEAM_PARKED } repose;
    bool watched;
    bool closing;
};

/* Takes the carrier, even on failure. */
bool team_open(struct team *team, struct carrier *carrier, struct error *error);
void team_close(struct team *team);
/* From exit(). It tells the others and frees nothing, since other threads may still run. */
void team_exit(struct team *team);

/* The post may be used between these two. The first returns the deadline for a timeout. */
uint64_t team_enter(struct team *team, uint32_t timeout_ms);
void team_leave(struct team *team);

/* Between those. False at the deadline. It spins longer if the other side has bytes to move. */
typedef bool team_test(const void *subject);
bool team_wait(struct team *team, team_test *test, const void *subject, uint64_t deadline_ms,
               size_t bytes);
enum post_status team_finish(struct team *team, const struct errand *errand, size_t bytes);
