/* The coordinator's part in the directory. It floods a new layout when the members change, or
 * when the measured ratio of queries to posts calls for another shape. directory.c calls it. It
 * keeps nothing on disk, so a restarted coordinator publishes afresh. */
#pragma once

#include "core/directory/notice_table.h"

struct coordinator;

struct layout_publisher {
    struct outbox *outbox;
    const struct coordinator *coordinator;
    bool wanted;     /* a member listens, or has used the directory; no other pool pays for it */
    uint64_t due_ms; /* of the next layout, or 0 */
    uint64_t not_before_ms; /* before which there is none */
    uint64_t epoch;
    size_t nodes, awaited;
    double ratio;          /* of the last layout */
    double posts, queries; /* which fade */
    uint64_t faded_ms;
    struct notice_table queues;
};

void layout_publisher_note_change(struct layout_publisher *layout_publisher);
void layout_publisher_hear_hello(struct layout_publisher *layout_publisher,
                                 const Wire__Hello *hello);
void layout_publisher_hear_usage(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *usage);
/* The notice of the node to follow, or NULL. */
Wire__Notice *layout_publisher_queue(struct layout_publisher *layout_publisher, uint64_t node,
                                     const char *name);
void layout_publisher_advance(struct layout_publisher *layout_publisher);
