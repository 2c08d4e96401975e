/* A sim is a whole pool in one thread, on virtual time, around the real core, the real ledger and
 * the real job sender. The commands and the unit tests make one, add computers and users, and run
 * it. The hub is the computer that has the coordinator. Everything that is added to a sim lives
 * until sim_free(). */
#pragma once

#include "sim/check/audit.h"
#include "sim/cluster/backup.h"
#include "sim/cluster/sim_ledger_writer.h"
#include "sim/cluster/sim_lock_client.h"
#include "sim/cluster/transcript.h"
#include "sim/event_queue.h"
#include "sim/rng.h"

struct sim {
    uint64_t now_ms;
    uint64_t steps;     /* of all cores */
    uint64_t jitter_ms; /* the most by which a message, a commit or a kill is late; may be 0 */
    uint64_t max_calls; /* of the event queue; past them, a pool that is not large has failed to
                           come to rest */
    bool one_run; /* as under `run -S`: one attached job, and a closed link is closed for good */
    bool large;   /* too large for the checks that look at every node after every step */
    bool has_relays;
    bool has_followers; /* some job comes after another */
    bool is_steered;    /* see steerer.h */
    bool is_replicated; /* the hub is one of several coordinators, so a restart is a takeover */
    bool has_classes;   /* its nodes have cores and memory, and its jobs need them */
    bool has_owners;    /* its jobs belong to several people */
    bool is_contest;    /* and are such that the audit can judge their shares */
    bool has_hogs;      /* its tasks use memory: see sim_memory.h */
    bool has_swarm;     /* its workers listen: see sim_swarm.h */
    uint64_t ranges;    /* that workers have started or queued */
    struct rng rng;
    struct event_queue event_queue; /* in milliseconds */
    struct transcript transcript;
    struct audit audit;
    struct sim_ledger_writer sim_ledger_writer;
    struct backup backup;
    struct sim_lock_clients sim_lock_clients;
    struct computer *hub;
    struct deque nodes; /* computers: the hub, then the workers */
    struct deque users;
    struct deque clones; /* computers that are no nodes of their own */
    struct deque sim_links;
    struct deque runs;
    struct deque memory;
};

/* The hub is there, and has not booted. */
struct sim *sim_new(uint64_t seed, uint32_t hub_slots);
/* Zeroed, and freed with the simulator. */
NEVER_NULL void *sim_alloc(struct sim *sim, size_t count, size_t size);
void sim_after(struct sim *sim, uint64_t delay_ms, action *act, void *subject);
/* At least a millisecond. */
uint64_t sim_latency_ms(struct sim *sim);
/* Stops early at the first broken promise. */
void sim_run(struct sim *sim, uint64_t duration_ms);
/* The same, but it also stops at the next range. */
void sim_run_to_range(struct sim *sim, uint64_t duration_ms);
void sim_free(struct sim *sim);
