/* Moves blobs between the stores of nodes and clients. To get files from a peer, call
 * blob_transfer_fetch(): it asks for the parts that this store lacks, checks their hash, and
 * pins the blobs. The same object answers peers' requests.
 *
 * It works over any transport that keeps a peer's messages in order. Everything here is called
 * on the loop's thread; the disk is left to libuv's pool. Inside, a fetch (fetch.c) waits for
 * one pull (pull.h) for each blob, and part_server.h is the sending side. */
#pragma once

#include "base/deque.h"
#include "protocol/part_window.h"
#include "store/store.h"

#include <uv.h>

enum {
    BLOB_TRANSFER_PART_BYTES = 256 * 1024,
    BLOB_TRANSFER_WINDOW_BYTES =
        PART_WINDOW_PARTS * BLOB_TRANSFER_PART_BYTES, /* asked of one peer and not yet written */
};

struct blob_transfer;
struct fetch;

/* The hooks must not call the blob transfer. */
struct blob_transfer_options {
    void *context;
    /* Copies or encodes the transfer before it returns. */
    void (*send)(void *context, uint64_t peer, const Wire__Transfer *transfer, bool bulk);
    /* The bytes that wait to be sent to a peer. One that does not read is served no more. */
    size_t (*backlog_bytes)(void *context, uint64_t peer);
    /* For blob_transfer_relay(): sends the peer's request on to the source, as if this node were
     * not there. */
    void (*pass_on)(void *context, uint64_t peer, const Wire__Transfer *want);
    /* Optional. A blob is wanted of the source: true if blob_transfer_guide() will say whom to ask.
     * origin is from blob_transfer_suggest(). */
    bool (*seek)(void *context, const struct blob *blob, uint64_t origin);
    /* One of the helpers that it was guided to is asked no more. */
    void (*helper_failed)(void *context, const struct blob *blob);
    /* The transfer of a blob that was sought has ended, well or not. */
    void (*sought)(void *context, const struct blob *blob);
    uint64_t source;
    bool is_source;   /* this node is, so a fetch from the source fails if the store lacks a blob */
    uint64_t tick_ms; /* 0 means 1000 */
    uint32_t stall_ticks; /* that a peer may let pass without sending a part; 0 means 120 */
};

NEVER_NULL struct blob_transfer *blob_transfer_open(uv_loop_t *loop, struct store *store,
                                                    const struct blob_transfer_options *options);
/* Releases every fetch, and calls nothing any more. Close the store once the loop has ended. */
void blob_transfer_close(struct blob_transfer *blob_transfer);

/* A peer is down until it is said to be up. Saying so again repeats the open requests. */
void blob_transfer_peer_up(struct blob_transfer *blob_transfer, uint64_t peer);
/* The same for a helper: a peer that may have what the source has, and is served what this node
 * has so far. Its failure fails no fetch. */
void blob_transfer_helper_up(struct blob_transfer *blob_transfer, uint64_t peer);
void blob_transfer_peer_down(struct blob_transfer *blob_transfer, uint64_t peer);
void blob_transfer_receive(struct blob_transfer *blob_transfer, uint64_t peer,
                           const Wire__Transfer *transfer);
/* Answers a WANT or a WRONG that was meant for the source. The blob is fetched once for all who
 * ask, and each part goes on as soon as it is written. If this store cannot help, the request is
 * passed on. */
void blob_transfer_relay(struct blob_transfer *blob_transfer, uint64_t peer,
                         const Wire__Transfer *want);
/* Answers the seek hook with a peer to ask: a helper, beside any others, or else the source, once
 * all of those have failed. */
void blob_transfer_guide(struct blob_transfer *blob_transfer, const struct blob *blob,
                         uint64_t peer);

/* Why a fetch failed, which decides whether trying again can help. */
enum fetch_cause {
    FETCH_SOURCE, /* the peer lacks the blob, sends other bytes, or named it wrongly */
    FETCH_LINK,   /* the peer is not connected, or has stopped sending */
    FETCH_DISK,   /* this node cannot store the blob */
};

/* error is NULL on success; otherwise blob_transfer_cause() has its kind. It may call the blob
 * transfer. */
typedef void blob_transfer_done(void *context, struct fetch *fetch, const struct error *error);

/* Pins the blobs, pulls those that the store lacks, syncs them if it is durable, and calls done
 * once, from a later turn of the loop. A patient fetch waits while its peer is down; any other
 * fails. */
NEVER_NULL struct fetch *blob_transfer_fetch(struct blob_transfer *blob_transfer, uint64_t peer,
                                             Wire__Blob *const *blobs, size_t count, bool patient,
                                             blob_transfer_done *done, void *context);
/* The same, for a list from wire/blobs.h, which it frees. */
NEVER_NULL struct fetch *blob_transfer_fetch_list(struct blob_transfer *blob_transfer,
                                                  uint64_t peer, struct deque *blobs, bool patient,
                                                  blob_transfer_done *done, void *context);
/* Straight after either: the node that made those of the blobs that name no origin. */
void blob_transfer_suggest(struct fetch *fetch, uint64_t origin);
/* Straight after either, for a caller that fetches again if a blob proves absent when it is used:
 * the files that the store has are not looked at. */
void blob_transfer_assume_unchanged(struct fetch *fetch);
/* For a fetch that has failed. */
enum fetch_cause blob_transfer_cause(const struct fetch *fetch);
const struct blob *blob_transfer_failed_blob(const struct fetch *fetch);
/* Ends every fetch, failed or not, and unpins its blobs. Before done is called, it cancels. */
void blob_transfer_release(struct fetch *fetch);
