/* Lets a driver read what a coordinator knows and its ledger does not, to answer `muster nodes`
 * and `muster why`. These calls are made between steps, and change nothing. */
#pragma once

#include "base/words.h"
#include "core/core.h"

struct inspect_member {
    uint64_t node;
    const Wire__Hello *hello;
    const char *state;  /* "ready", "owner-busy", "draining", "quarantined" or "lost" */
    const char *reason; /* for a busy owner or a quarantine, or "" */
    bool linked;        /* one that is not is "ready" until its grace runs out */
    uint64_t running;
};

/* Counts from 0; false past the last. The pointers hold until the next step. */
bool inspect_member(const struct core *core, size_t index, struct inspect_member *member);
/* Likewise for owners: it gives their recent use at that time, and the slots that they hold. */
bool inspect_share(const struct core *core, size_t index, uint64_t now_ms, Wire__Usage *usage);
/* Whether the node is a member that is not lost, or one of the voters. */
bool inspect_is_needed(const struct core *core, uint64_t node);
/* NULL if there is no such member. */
const char *inspect_name(const struct core *core, uint64_t node);
/* Whether the job or the stage is lent to that node, or to one that it relays for. */
bool inspect_is_lent(const struct core *core, uint64_t job, uint64_t node);
/* Appends a sentence for each reason that the job's tasks wait; none if it has ended.
 * Returns true if every node that could run it has tried and cannot. */
bool inspect_why(const struct core *core, uint64_t job, struct words *reasons);

enum inspect_why_kind {
    INSPECT_WHY_QUARANTINE = 1, /* a worker is quarantined from the job */
    INSPECT_WHY_WORKERS = 2,    /* the pool lacks the workers that its tasks need */
    INSPECT_WHY_OTHER = 4,
    INSPECT_WHY_ALL = 7,
};

/* The same, with only the reasons whose kinds are in that mask. */
bool inspect_why_of(const struct core *core, uint64_t job, unsigned kinds, struct words *reasons);
