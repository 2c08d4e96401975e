/* A trial's state. replica_machine.c is the simulated driver, and replica_trial.c has the client,
 * the faults and the checks. */
#pragma once

#include "base/deque.h"
#include "ledger/ledger.h"
#include "replica/replica.h"
#include "sim/event_queue.h"
#include "sim/replica/replica_trial.h"
#include "sim/rng.h"

enum {
    TRIAL_MAX_MACHINES = 10,
    TRIAL_MAX_RESULTS = 512,
    TRIAL_MAX_INDEX = 4096,
    TRIAL_JOB_RESULTS = 8
};

struct machine {
    struct trial *trial;
    uint64_t id; /* its place in the trial, from 1 */
    char name[8];
    uint64_t clock_offset_ms;
    uint64_t clock_rate; /* in thousandths */
    /* Its disk. */
    struct sql log;
    struct ledger *ledger;
    bool has_file[TRIAL_MAX_RESULTS];
    /* What the operator has done. */
    bool revoked;
    bool is_former;     /* the pool was recovered without it */
    bool has_recovered; /* the pool, which the former ones do not know */
    bool is_gone;       /* its disk is destroyed, or it was dismissed */
    uint64_t off_until_ms;
    uint64_t frozen_until_ms;
    uint64_t full_until_ms;                         /* its disk has only the reserve left */
    uint64_t no_file_until_ms;                      /* no file fits on it */
    uint64_t deaf_until_ms[TRIAL_MAX_MACHINES + 1]; /* by sender */
    /* Its process. */
    struct replica *replica; /* NULL while it is down */
    uint64_t life;
    bool has_ended;
    bool has_led;
    bool is_copying;
    uint64_t fetch_number;
    uint64_t applier_free_ms;
    struct deque unapplied;
    uint64_t pinned_until[TRIAL_MAX_RESULTS]; /* an index */
    uint64_t proposed[TRIAL_MAX_INDEX];       /* the result, by index */
};

struct trial {
    struct rng rng;
    struct event_queue events;
    FILE *trace;
    struct deque *spare_ledgers;
    struct replica_trial_report *report;
    struct error *error;
    bool failed;
    struct machine machines[TRIAL_MAX_MACHINES + 1];
    uint64_t machine_count;
    uint64_t generation;
    uint32_t snapshot_commits;
    uint64_t max_delay_ms;
    uint64_t loss_one_in; /* 0 for none */
    bool is_calm;

    uint64_t digests[TRIAL_MAX_INDEX]; /* of the commits that anybody has applied */
    uint64_t result_count;
    uint64_t file_of[TRIAL_MAX_RESULTS];
    bool acknowledged[TRIAL_MAX_RESULTS];
    bool may_be_removed[TRIAL_MAX_RESULTS]; /* by job */
    uint64_t acknowledged_ms;
    bool forgives_loss; /* until the survivor of a recovery leads */
};

static inline uint64_t trial_now_ms(const struct trial *trial)
{
    return trial->events.now_tick;
}

static inline uint64_t trial_job_of(uint64_t result)
{
    return result / TRIAL_JOB_RESULTS + 1;
}

void trial_say(const struct trial *trial, const char *format, ...) PRINTF_LIKE(2);
void trial_fail(struct trial *trial, const char *format, ...) PRINTF_LIKE(2);
/* The checks, for the driver to call. */
void trial_check_election(struct machine *elected);
void trial_check_commit(const struct machine *machine, const Wire__Commit *commit);
void trial_check_leader(const struct machine *leader);

/* The first founds the pool, and the others wait to be added. */
void machine_add(struct trial *trial);
void machine_start(struct machine *machine, bool recovers);
void machine_crash(struct machine *machine);
void machine_free(struct machine *machine);
uint64_t machine_clock_ms(const struct machine *machine);
/* Whether it leads, and would answer a client now. */
bool machine_serves(const struct machine *machine);
void machine_set_roll(struct machine *machine);
/* Proposes the result with its file. With 0, it proposes to remove the job. */
void machine_propose(struct machine *machine, uint64_t result, uint64_t job);
/* After each call of its replica. */
void machine_settle(struct machine *machine);

#define EACH_MACHINE(each, trial)                                                                  \
    struct machine *each = (trial)->machines + 1;                                                  \
    (each) <= (trial)->machines + (trial)->machine_count;                                          \
    (each)++
