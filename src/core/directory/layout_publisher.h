/* The coordinator's part in the directory. It floods a new list when the members change, and new
 * shapes when the counts of posts and queries call for them. It settles those when every member is
 * ready, and until then makes no others. directory.c calls it. It keeps nothing on disk, so a
 * restarted coordinator begins with a change to square grids. */
#pragma once

#include "core/directory/name_counts.h"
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
    Wire__Shapes *shapes;     /* from the first list on */
    struct map listed;        /* by node: those of the last list, and the coordinator */
    struct map ready;         /* those of them that are, for that list and those shapes */
    struct name_counts usage; /* which fades */
    uint64_t faded_ms;
    uint64_t review_ms; /* of the shapes, or 0 */
    struct notice_table queues;
};

void layout_publisher_note_change(struct layout_publisher *layout_publisher);
void layout_publisher_hear_hello(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Hello *hello);
void layout_publisher_hear_usage(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *usage);
void layout_publisher_hear_ready(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *ready);
/* The notice of the node to follow, or NULL. */
Wire__Notice *layout_publisher_queue(struct layout_publisher *layout_publisher, uint64_t node,
                                     const char *name);
void layout_publisher_advance(struct layout_publisher *layout_publisher);
void layout_publisher_free(struct layout_publisher *layout_publisher);
