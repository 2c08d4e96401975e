/* Makes a worker yield to its machine's owner. The driver reports what it observes through
 * EVENT_OWNER, and this module decides when tasks are paused, evicted and resumed. Each sign of
 * the owner holds the worker back while it lasts, and for idle_after_ms more. */
#pragma once

#include "wire/sight.h"

struct worker;

struct owner_policy {
    bool when_idle; /* otherwise only a pause counts */
    double busy_cores;
    double idle_cores;
    double busy_memory; /* shares in use */
    double idle_memory;
    uint64_t busy_after_ms; /* for which a load must last */
    uint64_t idle_after_ms;
    uint64_t evict_after_ms;
};

struct owner_news {
    struct owner_policy policy;
    bool paused;               /* by the owner's command */
    const struct sight *sight; /* NULL if there is no new one */
};

/* The first that holds is given as the reason. */
enum owner_sign {
    OWNER_PAUSE,
    OWNER_SILENCE,
    OWNER_COMMAND_HANGS,
    OWNER_COMMAND_FAILS,
    OWNER_COMMAND,
    OWNER_BATTERY,
    OWNER_MEMORY,
    OWNER_THRASHING,
    OWNER_DESKTOP,
    OWNER_TERMINAL,
    OWNER_CPU,
    OWNER_UNSEEN,
    OWNER_SIGNS
};

struct owner_trace {
    bool present;
    bool rising;        /* a load that has not lasted yet; it only delays a start */
    uint64_t lasted_ms; /* of a load */
    uint64_t fades_ms;
};

struct owner {
    struct owner_policy policy;
    struct owner_trace traces[OWNER_SIGNS];
    bool sighted;
    bool wary; /* some sign but a pause holds, so the thresholds for starting apply */
    bool needs_memory;
    int command_status;
    uint64_t overdue_ms; /* 0 for never */
    bool yielding;
    uint64_t since_ms;
    enum owner_sign sign;
    char why[128]; /* empty unless it is yielding */
};

void owner_hear(struct worker *worker, const struct owner_news *news);
/* Pauses, evicts and resumes, as the time has come. */
void owner_advance(struct worker *worker);
