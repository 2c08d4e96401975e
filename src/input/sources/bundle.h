/* The last step of a feed: it groups records into tasks, by count (-n, -N, -L) and by the length
 * of the command (-X, -m, -s). */
#pragma once

#include "input/sources/product.h"

struct bundle {
    const struct feed_options *options;
    const struct feed_hooks *hooks;
    struct product *product;
    size_t max_records;
    size_t max_command_bytes;
    bool is_spread;        /* the last records are being shared among the slots */
    struct buffer pending; /* records that are read, and in no task yet */
    struct buffer pair;
};

void bundle_open(struct bundle *bundle, struct product *product, const struct feed_hooks *hooks);
/* Replaces args with the next task's. A record too long for a command is a task alone,
 * unless it passes the user's own -s, which is an error. */
enum feed_status bundle_next(struct bundle *bundle, struct buffer *args, struct error *error);
void bundle_close(struct bundle *bundle);
