/* A computer's owner, who comes and goes as a fault of chaos.c. This tells the core what
 * node/worker/owner_monitor.c would see, and checks that tasks stop and resume in time. */
#pragma once

#include "core/worker/owner.h"

struct computer;

enum sim_owner_way {
    SIM_OWNER_TYPES,
    SIM_OWNER_COMPUTES,
    SIM_OWNER_FILLS_MEMORY,
    SIM_OWNER_HANGS_PROBE,
    SIM_OWNER_PAUSES,
};

struct sim_owner {
    struct owner_policy policy; /* drawn at the first visit, unless it is set */
    bool present;
    enum sim_owner_way way;
    uint64_t noticeable_ms; /* since when a running node could know of this visit */
    uint64_t seen_ms;       /* the last time of any visit, or of a boot */
    bool took_memory;       /* since the tasks were last paused */
};

/* Nothing happens if the owner is there already. */
void sim_owner_visit(struct computer *computer, enum sim_owner_way way, uint64_t duration_ms);
/* Its node has just started. */
void sim_owner_boot(struct computer *computer);
/* Whether the paused tasks may be killed for the owner's sake. */
bool sim_owner_may_evict(const struct computer *computer);
/* The node is about to let its tasks go on. */
void sim_owner_audit_resume(const struct computer *computer);
