/* The slots of one process, and the carrying of their notes. Slot i of member m is the peer
 * m * slots + i. */
#pragma once

#include "api/search/channel.h"
#include "api/search/slot.h"

struct squad {
    muster_search *search;
    struct channel *channel; /* NULL if this is the only process */
    struct stealer_terms terms;
    uint32_t slots_each;
    struct slot *slots;
    uint32_t slot_count; /* 0 until it has started, and in a pool's leader */
    uint32_t *roster;    /* in a pool */
    uint64_t tick_us;
    int bell; /* rings when the outbox stops being empty */
    pthread_mutex_t lock;
    struct deque outbox;
};

/* It needs squad_close() even after a failure. */
bool squad_open(struct squad *squad, muster_search *search, struct channel *channel,
                struct error *error);
/* roster is NULL except in a pool. A failure is posted as trouble. */
void squad_start(struct squad *squad, const Wire__SearchStart *start,
                 const Wire__SearchRoster *roster);
void squad_set_roster(struct squad *squad, const Wire__SearchRoster *roster);
/* Takes a chit or trouble, on any thread, for whichever process it concerns. */
void squad_post(struct squad *squad, Wire__SearchNote *note);
/* Carries notes until one is for the caller, who frees it. NULL after each tick of 10 ms. */
Wire__SearchNote *squad_next(struct squad *squad);
/* Waits for the running subtasks. */
void squad_close(struct squad *squad);
