/* Tells the core about the machine's owner, by EVENT_OWNER: when a pause is ordered or lifted,
 * and with --when-idle what the probes see twice a second. The probes run on a thread, so that
 * none can hang the node. */
#pragma once

#include "core/worker/owner.h"
#include "node/node.h"

/* It tells a node to look for the pause file, and does nothing to any other process. */
#define OWNER_MONITOR_SIGNAL SIGURG

struct owner_monitor_options {
    struct owner_policy policy;
    unsigned ignored;    /* of enum owner_probe_signal */
    const char *busy_if; /* or NULL */
    uint64_t patience_ms;
};

struct owner_monitor;

/* Before the node has its capacity, so that it is lent nothing first. The node is paused while
 * there is a file at pause_path. The owner monitor needs stopping and freeing even after a
 * failure. */
struct owner_monitor *owner_monitor_new(struct node *node,
                                        const struct owner_monitor_options *options,
                                        const char *pause_path);
bool owner_monitor_start(struct owner_monitor *monitor, struct error *error);
void owner_monitor_stop(struct owner_monitor *monitor);
/* After loop_close(). */
void owner_monitor_free(struct owner_monitor *monitor);
