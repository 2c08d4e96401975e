/* A computer's owner, who comes and goes, and what node/worker/owner_monitor.c would see of that.
 */
#pragma once

#include "core/worker/owner.h"

struct computer;

enum landlord_way {
    LANDLORD_TYPES,
    LANDLORD_COMPUTES,
    LANDLORD_FILLS_MEMORY,
    LANDLORD_HANGS_PROBE,
    LANDLORD_PAUSES,
};

struct landlord {
    struct owner_policy policy; /* drawn at the first visit, unless it is set */
    bool present;
    enum landlord_way way;
    uint64_t noticeable_ms; /* since when a running node could know of this visit */
    uint64_t seen_ms;       /* the last time of any visit, or of a boot */
    bool took_memory;       /* since the tasks were last paused */
};

/* Nothing happens if the owner is there already. */
void landlord_visit(struct computer *computer, enum landlord_way way, uint64_t duration_ms);
/* Its node has just started. */
void landlord_boot(struct computer *computer);
/* Whether the paused tasks may be killed for the owner's sake. */
bool landlord_may_evict(const struct computer *computer);
/* The node is about to let its tasks go on. */
void landlord_audit_resume(const struct computer *computer);
