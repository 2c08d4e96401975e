/* A program that takes one lock, or reads or writes one value, at a computer's hatch. */
#pragma once

#include "base/deque.h"
#include "protocol/lease_client.h"

struct computer;
struct sim;

enum { SUITOR_PLAIN, SUITOR_FALLING, SUITOR_SOLE, SUITOR_SHARED, SUITOR_SUBJECTS };

struct suitor {
    struct computer *computer;
    uint32_t number; /* from 1 */
    uint32_t subject;
    uint32_t seats;
    bool writes; /* a plain value gets its number, and a falling one its offer */
    double offer;
    struct pleader pleader;
    uint64_t client; /* 0 without a link */
    uint64_t link_life;
    uint64_t clock_offset_ms;
    struct deque replies;

    /* For the audit. Moments count the events of suitors, and 0 is not yet. */
    uint64_t began, answered;
    uint64_t lease_end_ms; /* 0 once it has let go */
    uint64_t fence;
    uint32_t seat;
    uint32_t writer; /* the suitor whose plain value it saw or wrote; 0 for none */
    double seen;
    /* Of a plain write and all that saw it. */
    uint64_t last_began, first_answered;
};

struct suitors {
    struct deque all;
    uint32_t shared_seats; /* 0 if the seed has no suitors */
    uint64_t moment;
    uint64_t links;
    uint64_t deadline_ms; /* by which all must be done; 0 while faults go on */
};

/* Adds a few, who come within that time. */
void suitors_draw(struct sim *sim, uint64_t within_ms);
/* The faults are over. */
void suitors_expect_calm(struct sim *sim);
void suitors_receive(struct sim *sim, uint64_t client, const Wire__Reply *reply);
void suitors_free(struct suitors *suitors);

/* audit_locks.c */
void audit_entry(const struct suitor *suitor);
void audit_answer(struct suitor *suitor, const Wire__Value *value);
