/* The coordinator's part in the directory. It floods a layout when the members change, or when the
 * measured ratio of queries to posts calls for another shape. Nothing of it is durable. */
#pragma once

#include "core/directory/notice_table.h"

struct batch;

struct herald {
    struct outbox *outbox;
    const struct batch *batch;
    bool wanted;      /* a member listens, or has used the directory; no other pool pays for it */
    uint64_t due_ms;  /* of the next layout, or 0 */
    uint64_t calm_ms; /* before which there is none */
    uint64_t epoch;
    size_t nodes, awaited;
    double ratio;          /* of the last layout */
    double posts, queries; /* which fade */
    uint64_t faded_ms;
    struct board queues;
};

void herald_note_change(struct herald *herald);
void herald_hear_hello(struct herald *herald, const Wire__Hello *hello);
void herald_hear_usage(struct herald *herald, uint64_t node, const Wire__Directory *usage);
/* The notice of the node to follow, or NULL. */
Wire__Notice *herald_queue(struct herald *herald, uint64_t node, const char *name);
void herald_advance(struct herald *herald);
