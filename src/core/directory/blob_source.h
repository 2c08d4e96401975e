/* Decides where a worker fetches a file from, so that the coordinator need not send it to each.
 * It picks up to three of the holders that the directory knows and the node that made the file, and
 * replaces each that fails. Last comes the coordinator, or the relay that answers for it. How the
 * parts are shared among the holders is in protocol/part_window.h. core.c passes it the driver's
 * events, and node/net/peer_fetch.c performs its effects.
 *
 * A node posts a file in the directory as soon as it has a source, and serves what it has so
 * far. It takes its depth from its first source, and keeps it. From then on it follows only nodes
 * before it in the order of (depth, id), so none waits for itself. Of the nodes that lose one
 * source, only the first has nobody to follow, and turns to the coordinator.
 *
 * The workers behind one relay post under a name of their own. They are likely to reach each other
 * and nobody else, and their relay must not wait for a copy that comes through itself. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "core/event.h"

#include <stdbool.h>

struct directory;

/* Dials in a row that went unanswered, as behind a firewall. */
struct blob_source_silence {
    uint32_t count;
    uint64_t last_ms;
};

struct blob_source {
    struct directory *directory;
    struct deque searches; /* one for each wanted blob, oldest first */
    struct map by_id;
    uint64_t due_ms; /* when some search next has work to do */
    uint64_t parent; /* when this node last reached the coordinator */
    struct blob_source_silence of_holders;
    struct blob_source_silence of_origins; /* which may be at another site */
};

/* Whether a blob of that size, made by origin if that is not 0, may be had from a worker. The
 * driver asks the coordinator for any other, without an event. */
bool blob_source_applies(uint64_t size, uint64_t origin);

void blob_source_init(struct blob_source *source, struct directory *directory);
void blob_source_want(struct blob_source *source, uint64_t id, const Wire__Blob *blob,
                      uint64_t origin);
void blob_source_holder_failed(struct blob_source *source, const struct holder_failure *failure);
void blob_source_end(struct blob_source *source, uint64_t id, bool stored);
/* Call this before directory_advance(). */
void blob_source_advance(struct blob_source *source);
void blob_source_free(struct blob_source *source);
