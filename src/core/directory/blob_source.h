/* Decides where a worker fetches a file from, so that the coordinator need not send it to each.
 * It tries the node that made the file, then the holders that the directory knows, and last the
 * coordinator. When a transfer from a holder fails, it goes on to the next. core.c passes it the
 * driver's events, and node/net/peer_fetch.c performs its effects.
 *
 * A node posts a file in the directory as soon as it has a source, and serves what it has so
 * far. It takes its depth from its first source, and keeps it. When a source fails, it follows
 * only nodes before it in the order of (depth, id), so none waits for itself. Of the nodes that
 * lose one source, only the first has nobody to follow, and turns to the coordinator. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "wire/message.h"

#include <stdbool.h>

struct directory;

struct blob_source {
    struct directory *directory;
    struct deque searches; /* one for each wanted blob, oldest first */
    struct map by_id;
    uint64_t due_ms;        /* when some search next has work to do */
    uint32_t unanswered;    /* dials in a row */
    uint64_t unanswered_ms; /* when the last of them timed out */
};

/* Whether a blob of that size, made by origin if that is not 0, may be had from a worker. The
 * driver asks the coordinator for any other, without an event. */
bool blob_source_applies(uint64_t size, uint64_t origin);

void blob_source_init(struct blob_source *source, struct directory *directory);
void blob_source_want(struct blob_source *source, uint64_t id, const Wire__Blob *blob,
                      uint64_t origin);
void blob_source_dial_failed(struct blob_source *source, uint64_t peer);
void blob_source_end(struct blob_source *source, uint64_t id, bool stored);
/* Call this before directory_advance(). */
void blob_source_advance(struct blob_source *source);
void blob_source_free(struct blob_source *source);
