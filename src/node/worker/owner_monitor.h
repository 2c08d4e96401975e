/* Tells the core of the machine's owner: a pause when it is ordered, and with --when-idle what a
 * thread sees twice a second. The probes have that thread so that none can hang the node. */
#pragma once

#include "core/worker/owner.h"
#include "node/node.h"

/* It tells a node to look for the pause file, and does nothing to any other process. */
#define LOOKOUT_SIGNAL SIGURG

struct lookout_options {
    struct owner_policy policy;
    unsigned ignored;    /* of enum presence_signal */
    const char *busy_if; /* or NULL */
    uint64_t patience_ms;
};

struct lookout;

/* Before the node has its capacity, so that it is lent nothing first. The node is paused while
 * there is a file at pause_path. The lookout needs stopping and freeing even after a failure. */
struct lookout *lookout_new(struct node *node, const struct lookout_options *options,
                            const char *pause_path);
bool lookout_start(struct lookout *lookout, struct error *error);
void lookout_stop(struct lookout *lookout);
/* After loop_close(). */
void lookout_free(struct lookout *lookout);
