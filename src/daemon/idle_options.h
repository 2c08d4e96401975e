/* The options by which serve, join and up make a node yield to its machine's owner. This module
 * checks them, and turns them into the settings of the owner monitor. */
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

/* clang-format off */
#define IDLE_FLAG(options, index, argument, help) \
    {idle_names[index], argument, help, .value = &(options)->values[index]}

#define IDLE_FLAGS(options) \
    {"--when-idle", NULL, \
     "run tasks only while the machine's owner is away, at idle priority. Each option from " \
     "--idle-after to --ignore implies it", .given = &(options)->when_idle}, \
    IDLE_FLAG(options, IDLE_EVICT_AFTER, "TIME", \
              "send paused tasks elsewhere after this long (default 10m)"), \
    IDLE_FLAG(options, IDLE_AFTER, "TIME", \
              "start after this long with no sign of the owner (default 3m)"), \
    IDLE_FLAG(options, IDLE_BUSY_AFTER, "TIME", \
              "stop once a load has lasted this long (default 1s)"), \
    IDLE_FLAG(options, IDLE_CPU, "CORES", \
              "start only below this use by other programs (default 0.3)"), \
    IDLE_FLAG(options, IDLE_BUSY_CPU, "CORES", "stop above this (default 0.5)"), \
    IDLE_FLAG(options, IDLE_MEMORY, "N%", "start only below this share in use (default 90%)"), \
    IDLE_FLAG(options, IDLE_BUSY_MEMORY, "N%", "stop and evict above this (default 95%)"), \
    IDLE_FLAG(options, IDLE_BUSY_IF, "CMD", \
              "stop unless it exits with 1; it runs twice a second"), \
    IDLE_FLAG(options, IDLE_PROBE_TIMEOUT, "TIME", "a slower probe counts as busy (default 1s)"), \
    IDLE_FLAG(options, IDLE_IGNORE, "SIGNALS", "any of cpu,terminal,desktop,battery,memory")
/* clang-format on */

bool idle_read(const struct idle_options *typed, struct owner_monitor_options *options,
               struct error *error);
/* The file whose presence pauses this home's nodes on this host. The caller frees it. */
char *idle_pause_path(struct error *error);
