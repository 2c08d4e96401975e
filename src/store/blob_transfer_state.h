/* What the parts of the courier share: fetches wait on pulls, and a pull asks one peer. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "store/blob_transfer.h"

#include <sys/queue.h>

/* The least that a request takes of the window, so that at most 128 are open. */
enum { COURIER_MIN_CHARGE_BYTES = COURIER_WINDOW_BYTES / 128 };

TAILQ_HEAD(pull_list, pull);
TAILQ_HEAD(fetch_list, fetch);

/* It exists while it is up. */
struct peer {
    uint64_t id;
    struct pull_list turns; /* the pulls that have more to ask of it, served round robin */
    uint64_t charged_bytes; /* of the window */
    size_t awaited_count;   /* of pulls with an unanswered request */
    uint32_t silent_ticks;
    bool helps;
    struct service *service;
};

struct courier {
    uv_loop_t *loop;
    struct store *store;
    struct courier_options options;
    struct map peers;
    struct map pulls_by_hash;
    struct map stocks_by_hash;
    struct deque stocks;
    struct pull_list pulls;
    struct fetch_list fetches;
    struct fetch_list woken;
    uv_timer_t timer;
    uv_idle_t idle;    /* runs while a fetch is woken */
    size_t hold_count; /* of handles and pool jobs; the last frees the courier */
};

/* Runs work on the pool, and then after, which must call courier_let_go(). */
void courier_queue(struct courier *courier, uv_work_t *job, uv_work_cb work,
                   uv_after_work_cb after);
void courier_let_go(struct courier *courier);
/* A transfer about blob's hash, which it points to. */
Wire__Transfer courier_message(Wire__Transfer__Kind kind, const struct blob *blob, uint64_t offset);
