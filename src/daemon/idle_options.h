/* The options by which serve, join and up make a node yield to its machine's owner. */
#pragma once

#include "node/worker/owner_monitor.h"
#include "spec/options/flags.h"

enum idle_value {
    IDLE_EVICT_AFTER, /* each of the others implies --when-idle */
    IDLE_AFTER,
    IDLE_BUSY_AFTER,
    IDLE_CPU,
    IDLE_BUSY_CPU,
    IDLE_MEMORY,
    IDLE_BUSY_MEMORY,
    IDLE_BUSY_IF,
    IDLE_PROBE_TIMEOUT,
    IDLE_IGNORE,
    IDLE_VALUES
};

/* As typed; NULL when not given. */
struct idle_options {
    bool when_idle;
    const char *values[IDLE_VALUES];
};

extern const char *const idle_names[IDLE_VALUES];

#define IDLE_FLAG(options, index)                                                                  \
    {                                                                                              \
        idle_names[index], .value = &(options)->values[index]                                      \
    }

#define IDLE_FLAGS(options)                                                                        \
    {"--when-idle", .given = &(options)->when_idle}, IDLE_FLAG(options, IDLE_EVICT_AFTER),         \
        IDLE_FLAG(options, IDLE_AFTER), IDLE_FLAG(options, IDLE_BUSY_AFTER),                       \
        IDLE_FLAG(options, IDLE_CPU), IDLE_FLAG(options, IDLE_BUSY_CPU),                           \
        IDLE_FLAG(options, IDLE_MEMORY), IDLE_FLAG(options, IDLE_BUSY_MEMORY),                     \
        IDLE_FLAG(options, IDLE_BUSY_IF), IDLE_FLAG(options, IDLE_PROBE_TIMEOUT),                  \
        IDLE_FLAG(options, IDLE_IGNORE)

#define IDLE_USAGE                                                                                 \
    "  --evict-after TIME  send paused tasks elsewhere after this long (default 10m)\n"            \
    "  --when-idle         run tasks only while the machine's owner is away, at idle priority.\n"  \
    "                      Each of these implies it:\n"                                            \
    "    --idle-after TIME     start after this long with no sign of the owner (default 3m)\n"     \
    "    --busy-after TIME     stop once a load has lasted this long (default 1s)\n"               \
    "    --busy-cpu CORES      stop above this use by other programs (default 0.5)\n"              \
    "    --idle-cpu CORES      start only below this (default 0.3)\n"                              \
    "    --busy-memory N%      stop and evict above this share in use (default 95%)\n"             \
    "    --idle-memory N%      start only below this (default 90%)\n"                              \
    "    --busy-if CMD         stop unless it exits with 1; it runs twice a second\n"              \
    "    --probe-timeout TIME  a slower probe counts as busy (default 1s)\n"                       \
    "    --ignore SIGNALS      any of cpu,terminal,desktop,battery,memory\n"

bool idle_read(const struct idle_options *typed, struct owner_monitor_options *options,
               struct error *error);
/* The file whose presence pauses this home's nodes on this host. The caller frees it. */
char *idle_pause_path(struct error *error);
