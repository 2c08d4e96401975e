/* A simulated program that takes one lock, or reads or writes one value, at a computer's local
 * socket. It runs the real protocol/lease_client.h. chaos.c draws such programs, and each run of a
 * job with --lock has one. The audit judges locks by what these programs saw. */
#pragma once

#include "base/deque.h"
#include "protocol/lease_client.h"

struct computer;
struct run;
struct sim;

enum {
    SIM_LOCK_CLIENT_PLAIN,
    SIM_LOCK_CLIENT_FALLING,
    SIM_LOCK_CLIENT_SOLE,
    SIM_LOCK_CLIENT_SHARED,
    SIM_LOCK_CLIENT_SUBJECTS,                      /* of programs */
    SIM_LOCK_CLIENT_JOB = SIM_LOCK_CLIENT_SUBJECTS /* the lock of every job with --lock */
};

#define SIM_LOCK_CLIENT_JOB_LOCK "job"

struct sim_lock_client {
    struct computer *computer;
    struct run *run; /* that waits for the lock or holds it; NULL for a program */
    bool closed;     /* its run is over */
    uint32_t number; /* from 1 */
    uint32_t subject;
    uint32_t seats;
    bool writes; /* a plain value gets its number, and a falling one its offer */
    double offer;
    struct lease_client lease_client;
    uint64_t client; /* 0 without a link */
    uint64_t link_life;
    uint64_t clock_offset_ms;
    struct deque replies;

    /* For the audit. Moments count the events of lock clients, and 0 is not yet. */
    uint64_t began, answered;
    uint64_t lease_end_ms; /* 0 once it has let go */
    uint64_t fence;
    uint32_t seat;
    uint32_t writer; /* the lock client whose plain value it saw or wrote; 0 for none */
    double seen;
    /* Of a plain write and all that saw it. */
    uint64_t last_began, first_answered;
};

struct sim_lock_clients {
    struct deque all;
    uint32_t shared_seats; /* 0 if the seed has no lock clients */
    uint64_t moment;
    uint64_t links;
    uint64_t deadline_ms; /* by which all must be done; 0 while faults go on */
};

/* Adds a few, who come within that time. */
void sim_lock_clients_draw(struct sim *sim, uint64_t within_ms);
/* Asks for the lock of the run's job, and answers with run_seat() and run_unseat(). */
struct sim_lock_client *sim_lock_client_open(struct run *run);
/* The run is over. Takes NULL, and may be called from within a step. */
void sim_lock_client_close(struct sim_lock_client *sim_lock_client);
/* The faults are over. */
void sim_lock_clients_expect_calm(struct sim *sim);
void sim_lock_clients_receive(struct sim *sim, uint64_t client, const Wire__Reply *reply);
void sim_lock_clients_free(struct sim_lock_clients *sim_lock_clients);

/* audit_locks.c */
void audit_entry(const struct sim_lock_client *sim_lock_client);
void audit_answer(struct sim_lock_client *sim_lock_client, const Wire__Value *value);
