/* Signs of the machine's owner in /proc, /sys and /dev. */
#pragma once

#include "host/idle/own_usage.h"
#include "wire/sight.h"

enum presence_signal {
    PRESENCE_CPU = 1,
    PRESENCE_TERMINAL = 2,
    PRESENCE_DESKTOP = 4,
    PRESENCE_BATTERY = 8,
    PRESENCE_MEMORY = 16,
};

/* Zeroed but for the first two, it is ready. */
struct presence {
    const char *root; /* before each path; "" but in tests */
    unsigned ignored; /* signals */
    struct tally tally;
    uint64_t looked_ms; /* 0 before the first look */
    uint64_t busy_ticks;
    uint64_t own_ticks;
    double others_cores;
    uint64_t stalled_us;
    uint64_t inputs;
};

/* It may block, as on a battery's firmware. The first look has no rates, and a span of 0. */
struct sight presence_look(struct presence *presence, uint64_t now_ms);
void presence_free(struct presence *presence);
