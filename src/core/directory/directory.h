/* The directory finds the nodes that hold a file or offer a service, by name. blob_source.c and
 * services.c call it. The members form a grid. A node posts along its row and queries along its
 * column, so every query meets every post. The coordinator lists the members and gives busy
 * names a grid of their own shape, and no post or query needs it. An answer is a hint: it may be
 * stale, or miss a poster just after the members have changed.
 *
 * The calls only take note, and the directory acts at the end of the core's step. A driver that
 * calls it between steps follows with an EVENT_TIMER. */
#pragma once

#include "core/directory/layout.h"
#include "core/directory/layout_publisher.h"
#include "core/directory/lookup.h"
#include "core/directory/notice_table.h"
#include "core/directory/poster.h"
#include "core/directory/services.h"

enum {
    DIRECTORY_MAX_NAME_BYTES = 512,
    DIRECTORY_MAX_VALUE_BYTES = 1024,
    DIRECTORY_MAX_POSTS = 16384, /* of one node */
    DIRECTORY_MAX_FOUND = 1024,
    DIRECTORY_NOTICES_PER_MESSAGE = 256,
    DIRECTORY_MAX_REPORTED = 64,  /* names and classes, in one report of usage */
    DIRECTORY_PATIENCE_MS = 4000, /* of a lookup */
    DIRECTORY_RENEW_MS = 10000,
    DIRECTORY_EXPIRY_MS = 3 * DIRECTORY_RENEW_MS,
};

struct directory {
    struct outbox *outbox;
    struct layout layout;
    struct layout_publisher layout_publisher; /* the coordinator's part */
    struct notice_table own;                  /* what this node has posted */
    struct notice_table kept;                 /* what others have posted to it */
    struct poster poster;
    struct deque lookups;
    struct map callers; /* of services.c, by client */
    uint64_t last_lookup;
    struct name_counts usage; /* since the last report of usage */
    uint64_t report_ms;
    uint64_t messages; /* that it has sent, and floods that have reached it */
};

/* Copies the notice's name, value and depth, in place of this node's last under that name. It
 * stands for lifetime_ms, or with 0 until it is withdrawn or the node is gone. False past a limit.
 */
bool directory_post(struct directory *directory, const Wire__Notice *notice, uint64_t lifetime_ms);
void directory_withdraw(struct directory *directory, const char *name);

/* One notice for each node, the newest first, borrowed. It may call the directory. */
typedef void directory_found(void *context, Wire__Notice *const *notices, size_t count);
/* Calls found once, within 4 s and never before it returns. It does not wait for a name to appear.
 */
NEVER_NULL struct lookup *directory_query(struct directory *directory, const char *name,
                                          directory_found *found, void *context);
/* After a miss: finds one of the nodes that have lately made this same call, or none for the first.
 * They form a binary tree, which keeps a crowd that all missed at once from the coordinator. */
NEVER_NULL struct lookup *directory_queue(struct directory *directory, const char *name,
                                          directory_found *found, void *context);
/* Only before found is called. It takes NULL. */
void directory_cancel(struct directory *directory, struct lookup *lookup);

/* For core.c. */
void directory_init(struct directory *directory, struct outbox *outbox,
                    const struct coordinator *coordinator);
/* False if the message is for another part of the core. */
bool directory_receive(struct directory *directory, const Wire__Message *message);
void directory_advance(struct directory *directory);
void directory_free(struct directory *directory);

/* For lookup.c and poster.c. */
void directory_count(struct directory *directory, const char *name, double posts, double queries);
void directory_send(struct directory *directory, uint64_t member, Wire__Directory *word);
void directory_tell_coordinator(struct directory *directory, Wire__Directory *word);
