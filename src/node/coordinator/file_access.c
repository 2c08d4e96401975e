#include "node/coordinator/file_access.h"

#include "core/inspect.h"
#include "ledger/browse/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum {
    TICK_MS = 100,
    MAX_WAITING =
        4096, /* of one worker, which has 128 open and perhaps some that it has cancelled */
};

struct waiting_want {
    Wire__Transfer *want;
    uint32_t ticks;
};

struct worker_wants {
    uint64_t worker;
    struct deque wants;
};

struct borrower {
    const struct core *core;
    uint64_t node;
};

static bool is_lent(void *context, uint64_t job)
{
    const struct borrower *borrower = context;
    return inspect_is_lent(borrower->core, job, borrower->node);
}

static bool worker_may_fetch(const struct file_access *files, uint64_t worker,
                             const Wire__Transfer *want)
{
    const bool lent = browse_any_job_of_blob(files->sql, want->hash.data, want->hash.len, is_lent,
                                             &(struct borrower){node_core(files->node), worker});
    files->sql->failed = false;
    return lent;
}

static bool client_may_fetch(const struct file_access *files, const struct link_peer *client,
                             const void *hash, size_t size)
{
    const bool may =
        client->role == LINK_ADMIN ||
        (client->role == LINK_USER && browse_owns_blob(files->sql, client->owner, hash, size));
    files->sql->failed = false;
    return may;
}

/* The answer does not tell whether the store has the file. */
static void refuse(const struct file_access *files, uint64_t peer, const Wire__Transfer *want)
{
    Wire__Transfer missing = *want;
    missing.kind = WIRE__TRANSFER__KIND__MISSING;
    peers_send(node_peers(files->node), peer, MESSAGE(TRANSFER, transfer, &missing), true);
}

static void waiting_want_free(void *pointer)
{
    proto_free(((struct waiting_want *)pointer)->want);
    free(pointer);
}

static void worker_wants_free(void *pointer)
{
    if (pointer)
        deque_free(&((struct worker_wants *)pointer)->wants, waiting_want_free);
    free(pointer);
}

/* Returns whether any still waits. */
static bool review(const struct file_access *files, struct worker_wants *queue, bool tick)
{
    for (size_t left = queue->wants.count; left; left--) {
        struct waiting_want *waiting = deque_pop_front(&queue->wants);
        waiting->ticks += tick;
        if (worker_may_fetch(files, queue->worker, waiting->want)) {
            blob_transfer_receive(peers_blob_transfer(node_peers(files->node)), queue->worker,
                                  waiting->want);
        } else if (waiting->ticks * TICK_MS < FILE_ACCESS_WAIT_MS) {
            deque_push_back(&queue->wants, waiting);
            continue;
        } else {
            refuse(files, queue->worker, waiting->want);
        }
        waiting_want_free(waiting);
    }
    return queue->wants.count;
}

static void review_all(struct file_access *files, bool tick)
{
    bool any = false;
    size_t cursor = 0;
    for (struct worker_wants *queue; (queue = map_next(&files->waiting, &cursor));)
        any = review(files, queue, tick) || any;
    if (!any) {
        map_free(&files->waiting, worker_wants_free);
        uv_timer_stop(&files->timer);
    }
}

static void on_tick(uv_timer_t *timer)
{
    review_all(timer->data, true);
}

static void put_off(struct file_access *files, uint64_t worker, const Wire__Transfer *want)
{
    struct worker_wants *queue = map_get(&files->waiting, worker);
    if (!queue) {
        queue = alloc_zeroed(1, sizeof *queue);
        queue->worker = worker;
        map_put(&files->waiting, worker, queue);
    }
    if (queue->wants.count == MAX_WAITING)
        return;
    struct waiting_want *waiting = alloc_zeroed(1, sizeof *waiting);
    waiting->want = proto_copy(want);
    deque_push_back(&queue->wants, waiting);
    node_hurry_commit(files->node);
    if (!uv_is_active((uv_handle_t *)&files->timer))
        uv_timer_start(&files->timer, on_tick, TICK_MS, TICK_MS);
}

/* The parts of one file must be answered in the order of asking. */
static bool is_behind_another(const struct file_access *files, uint64_t worker,
                              const Wire__Transfer *want)
{
    const struct worker_wants *queue = map_get(&files->waiting, worker);
    for (size_t i = 0; queue && i < queue->wants.count; i++) {
        const struct waiting_want *waiting = deque_at(&queue->wants, i);
        if (memcmp(waiting->want->hash.data, want->hash.data, STORE_HASH_BYTES) == 0)
            return true;
    }
    return false;
}

bool file_access_admit(struct file_access *files, uint64_t peer, const Wire__Transfer *transfer)
{
    if (transfer->kind != WIRE__TRANSFER__KIND__WANT)
        return true;
    if (transfer->hash.len != STORE_HASH_BYTES || transfer->data.len)
        return false;
    const struct link_peer *client = peers_client(node_peers(files->node), peer);
    if (client
            ? client_may_fetch(files, client, transfer->hash.data, transfer->hash.len)
            : !is_behind_another(files, peer, transfer) && worker_may_fetch(files, peer, transfer))
        return true;
    if (client)
        refuse(files, peer, transfer);
    else
        put_off(files, peer, transfer);
    return false;
}

bool file_access_may_name(struct file_access *files, uint64_t client, const struct blob *blob)
{
    const struct link_peer *peer = peers_client(node_peers(files->node), client);
    return peer && client_may_fetch(files, peer, blob->hash, sizeof blob->hash);
}

void file_access_committed(struct file_access *files)
{
    if (files->waiting.count)
        review_all(files, false);
}

void file_access_peer_gone(struct file_access *files, uint64_t peer)
{
    worker_wants_free(map_take(&files->waiting, peer));
}

void file_access_start(struct file_access *files, struct node *node, struct sql *sql)
{
    *files = (struct file_access){.node = node, .sql = sql};
    uv_timer_init(node_parts(node)->loop, &files->timer);
    files->timer.data = files;
}

void file_access_stop(struct file_access *files)
{
    uv_timer_stop(&files->timer);
    map_free(&files->waiting, worker_wants_free);
}
