/* The state of a blob transfer, which only the files that implement blob_transfer.h may include.
 * Fetches wait on pulls, and a pull asks each of its peers within that peer's window. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "store/blob_transfer.h"

#include <sys/queue.h>

/* The least that a request takes of the window, so that at most 128 are open. */
enum { BLOB_TRANSFER_MIN_CHARGE_BYTES = BLOB_TRANSFER_WINDOW_BYTES / 128 };

TAILQ_HEAD(pull_list, pull);
TAILQ_HEAD(supply_list, supply);
TAILQ_HEAD(fetch_list, fetch);

/* It exists while it is up. */
struct transfer_peer {
    uint64_t id;
    struct supply_list turns; /* of the pulls that have more to ask of it, served round robin */
    uint64_t charged_bytes;   /* of the window */
    size_t awaited_count;     /* of pulls with an unanswered request */
    uint32_t silent_ticks;
    bool helps;
    struct part_server *server;
};

struct blob_transfer {
    uv_loop_t *loop;
    struct store *store;
    struct blob_transfer_options options;
    struct map peers;
    struct map pulls_by_hash;
    struct map relayed_by_hash;
    struct deque relayed;
    struct map checked_by_hash; /* see check_server.h */
    struct deque checked;
    struct pull_list pulls;
    struct fetch_list fetches;
    struct fetch_list woken;
    uv_timer_t timer;
    uv_idle_t idle;   /* runs while a fetch is woken */
    size_t ref_count; /* of handles and pool jobs; the last frees the blob transfer */
};

/* Runs work on the pool, and then after, which must call blob_transfer_unref(). */
void blob_transfer_queue(struct blob_transfer *blob_transfer, uv_work_t *job, uv_work_cb work,
                         uv_after_work_cb after);
void blob_transfer_unref(struct blob_transfer *blob_transfer);
/* A transfer about blob's hash, which it points to. */
Wire__Transfer blob_transfer_message(Wire__Transfer__Kind kind, const struct blob *blob,
                                     uint64_t offset);
