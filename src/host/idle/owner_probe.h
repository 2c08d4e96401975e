/* Samples the signs that a machine's owner is using it, from /proc, /sys and /dev, for the owner
 * monitor's thread. It only measures: the core decides what a sample means. */
#pragma once

#include "host/idle/own_usage.h"
#include "wire/sight.h"

enum owner_probe_signal {
    OWNER_PROBE_CPU = 1,
    OWNER_PROBE_TERMINAL = 2,
    OWNER_PROBE_DESKTOP = 4,
    OWNER_PROBE_BATTERY = 8,
    OWNER_PROBE_MEMORY = 16,
};

/* Zeroed but for the first two, it is ready. */
struct owner_probe {
    const char *root; /* before each path; "" but in tests */
    unsigned ignored; /* signals */
    struct own_usage own_usage;
    uint64_t looked_ms; /* 0 before the first look */
    uint64_t busy_ticks;
    uint64_t own_ticks;
    double others_cores;
    uint64_t stalled_us;
    uint64_t inputs;
};

/* It may block, as on a battery's firmware. The first look has no rates, and a span of 0. */
struct sight owner_probe_look(struct owner_probe *probe, uint64_t now_ms);
void owner_probe_free(struct owner_probe *probe);
