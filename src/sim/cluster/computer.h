/* A computer is one simulated machine. It drives a real core as node/node.c does, and keeps
 * results across restarts as node/worker/result_spool.c does. A user's machine is a computer
 * without a core. Faults and tests stop, freeze and boot it through this header. */
#pragma once

#include "core/core.h"
#include "sim/cluster/sim.h"
#include "sim/cluster/sim_memory.h"
#include "sim/cluster/sim_owner.h"
#include "sim/cluster/sim_store.h"
#include "sim/cluster/sim_swarm.h"
#include "sim/cluster/sim_voter_log.h"

enum computer_stop {
    COMPUTER_QUITS,       /* it says goodbye, and flushes what it keeps */
    COMPUTER_IS_KILLED,   /* its peers hear at once that its links are closed */
    COMPUTER_LOSES_POWER, /* they hear nothing */
};

struct computer {
    struct sim *sim;
    char name[24];
    uint64_t node;
    uint64_t machine; /* as in its Hello */
    uint32_t slots;
    uint64_t cpus; /* in thousandths */
    uint64_t memory;
    uint64_t gpus;
    int32_t failure_status;    /* with which every task fails at once, if not 0 */
    struct user *user;         /* then it has no core */
    struct computer *original; /* if this is a clone, which never starts again */
    uint64_t cloned_until_ms;  /* the end of its last clone; NEVER while one runs */
    uint32_t live_clones;

    struct core *core; /* NULL while it is down */
    uint64_t life;     /* counts its stops */
    uint64_t clock_offset_ms;
    uint64_t booted_ms;
    uint64_t stopped_ms;
    uint64_t wake_ms;
    uint64_t thaw_ms;
    uint64_t frozen_total_ms;
    uint64_t disk_mends_ms;
    uint64_t keeps_files_ms;    /* until then it loses the files of its results */
    uint64_t transfers_mend_ms; /* until then, half of its transfers fail */
    uint64_t forks_again_ms;    /* until then it is out of processes */

    struct deque diallers;
    struct deque ends;   /* of the simulated links that it believes in */
    struct map peers;    /* the same, by the ids of their other ends */
    struct deque parked; /* its messages, whose blobs the hub is fetching */
    uint64_t reachable_ms;
    uint64_t stranded_until_ms; /* see backup_note_route() */
    uint64_t routed_ms;         /* since when it has a circuit to the hub, or NEVER */
    bool was_routed;            /* ever */
    uint64_t bytes_sent;
    uint64_t received; /* messages */

    struct map result_spool; /* by lease */
    struct map preparations; /* by job */
    struct map runs;         /* by slot */
    struct deque queued;
    uint32_t stops; /* of that queue, which the core has yet to answer */
    struct deque running;
    struct deque ended_calls; /* runs of functions, which are reported together */
    struct sim_store store;
    struct sim_swarm swarm;
    bool paused; /* its tasks are */
    uint64_t paused_since_ms;
    struct sim_memory sim_memory;
    struct sim_owner sim_owner;
    struct sim_voter_log sim_voter_log;

    struct audit_view view;
};

/* The first is the hub, and the others are w1, w2 and so on. It is down until it boots. */
struct computer *computer_add(struct sim *sim, uint32_t slots);
/* An action, which leaves one that is up alone. */
void computer_boot(void *subject);
/* Never from within one of its own steps. */
void computer_stop(struct computer *computer, enum computer_stop how);
/* Of one that is down: the results that it kept are gone. */
void computer_wipe(struct computer *computer);
void computer_copy_kept(struct computer *copy, const struct computer *original);
void computer_freeze(struct computer *computer, uint64_t duration_ms);
void computer_fill_disk(struct computer *computer, uint64_t duration_ms);

void computer_step(struct computer *computer, struct event *event);
/* Sends an addressed message to its next hop, as the driver does when it relays. */
void computer_forward(struct computer *computer, Wire__Message *message);
void computer_after(struct computer *computer, uint64_t delay_ms, action *act, void *subject);
bool computer_is_awake(const struct computer *computer);
bool computer_disk_is_full(const struct computer *computer);
size_t computer_count_kept(const struct computer *computer);
void computer_release(void *pointer);
