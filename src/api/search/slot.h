/* Runs subtasks on one thread, as its stealer directs. A thread pool owns the slots of a
 * process. Other threads may pass messages to a slot's stealer while a subtask runs, so a long
 * subtask delays no thief. */
#pragma once

#include "api/search/search.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SLOT_CACHE_LINE = 128 };

/* All that a subtask touches. Only overdue is another thread's to write. */
struct muster_subtask {
    struct work_set stack;
    size_t subtask_bytes;
    size_t most_waiting;
    size_t room;            /* the lesser of that and the stack's capacity */
    uint64_t budget;        /* how many more may start in this slice */
    uintptr_t lowest_frame; /* of a subtask that may run another within itself */
    muster_visit *visit;
    const muster_search *search;
    bool overflowed;
    atomic_bool overdue;
};

struct slot {
    _Alignas(SLOT_CACHE_LINE) muster_subtask subtask;
    void *context;
    /* Takes the note. Called on any thread. */
    void (*post)(void *context, Wire__SearchNote *note);

    pthread_t thread;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct stealer *stealer;
    const struct work_set *slice; /* that waits to be run */
    uint64_t budget;
    uint64_t wake_us; /* 0 unless it rests */
    bool closing;
    bool started; /* only for its owner, so without the lock */
};

/* The hooks of a stealer whose context is a slot. */
struct stealer_terms slot_terms(const muster_search *search, enum victim_policy policy);
/* It needs its search, context, post and stealer, and slot_close() even after a failure. */
bool slot_start(struct slot *slot, struct error *error);
void slot_receive(struct slot *slot, const struct steal_msg *steal_msg);
void slot_set_roster(struct slot *slot, struct stealer_roster roster);
/* Ends the slice once the running subtask returns. */
void slot_interrupt(struct slot *slot);
/* The second waits for the running subtask. */
void slot_dismiss(struct slot *slot);
void slot_close(struct slot *slot);
