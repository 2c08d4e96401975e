/* Owns the slots of one process of a search, and carries their notes to each other and to the
 * channel. The leader and each helper drive one from the calling thread. Slot i of member m is
 * the peer m * slots + i. */
#pragma once

#include "api/search/channel.h"
#include "api/search/slot.h"

struct thread_pool {
    muster_search *search;
    struct channel *channel; /* NULL if this is the only process */
    struct stealer_terms terms;
    uint32_t slots_each;
    struct slot *slots;
    uint32_t slot_count; /* 0 until it has started, and in a pool's leader */
    uint32_t *roster;    /* in a pool */
    uint64_t tick_us;
    int wake_fd; /* an eventfd, written when the outbox stops being empty */
    pthread_mutex_t lock;
    struct deque outbox;
};

/* It needs thread_pool_close() even after a failure. */
bool thread_pool_open(struct thread_pool *thread_pool, muster_search *search,
                      struct channel *channel, struct error *error);
/* roster is NULL except in a pool. A failure is posted as trouble. */
void thread_pool_start(struct thread_pool *thread_pool, const Wire__SearchStart *start,
                       const Wire__SearchRoster *roster);
void thread_pool_set_roster(struct thread_pool *thread_pool, const Wire__SearchRoster *roster);
/* Takes a steal message or trouble, on any thread, for whichever process it concerns. */
void thread_pool_post(struct thread_pool *thread_pool, Wire__SearchNote *note);
/* Carries notes until one is for the caller, who frees it. NULL after each tick of 10 ms. */
Wire__SearchNote *thread_pool_next(struct thread_pool *thread_pool);
/* Waits for the running subtasks. */
void thread_pool_close(struct thread_pool *thread_pool);
