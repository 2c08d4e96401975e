#include "node/coordinator/file_access.h"

#include "core/inspect.h"
#include "ledger/browse/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum {
    TICK_MS = 100,
    /* Of one peer, which has 128 requests open and perhaps some that it has cancelled. */
    MAX_WAITING = 4096,
    MAX_GRANTS = 128,
};

/* What the ledger has said of a file that a peer has yet to ask for more of. */
struct grant {
    uint8_t hash[STORE_HASH_BYTES];
    uint64_t job; /* that names it; for a worker, whose right ends with its loans */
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
    uint64_t job; /* the last that was tried */
};

static bool is_lent(void *context, uint64_t job)
{
    struct borrower *borrower = context;
    borrower->job = job;
    return inspect_is_lent(borrower->core, job, borrower->node);
}

static bool client_may_fetch(const struct file_access *files, const struct link_peer *client,
                             const uint8_t *hash)
{
    const bool may = client->role == LINK_ADMIN ||
                     (client->role == LINK_USER &&
                      browse_owns_blob(files->sql, client->owner, hash, STORE_HASH_BYTES));
    return sql_conclude(files->sql, NULL) && may;
}

static bool worker_may_fetch(const struct file_access *files, struct borrower *borrower,
                             const uint8_t *hash)
{
    const bool lent = browse_any_job_of_blob(files->sql, hash, STORE_HASH_BYTES, is_lent, borrower);
    return sql_conclude(files->sql, NULL) && lent;
}

static void grants_free(void *grants)
{
    if (grants)
        deque_free(grants, free);
    free(grants);
}

/* The caller frees it. */
static struct grant *take_grant(const struct file_access *files, uint64_t peer, const uint8_t *hash)
{
    struct deque *grants = map_get(&files->grants, peer);
    for (size_t i = 0; grants && i < grants->count; i++) {
        struct grant *grant = deque_at(grants, i);
        if (memcmp(grant->hash, hash, STORE_HASH_BYTES) == 0) {
            deque_remove(grants, grant);
            return grant;
        }
    }
    return NULL;
}

static void keep_grant(struct file_access *files, uint64_t peer, const uint8_t *hash, uint64_t job)
{
    struct deque *grants = map_get(&files->grants, peer);
    if (!grants)
        map_put(&files->grants, peer, grants = alloc_zeroed(1, sizeof *grants));
    if (grants->count == MAX_GRANTS)
        free(deque_pop_front(grants));
    struct grant *grant = alloc_zeroed(1, sizeof *grant);
    memcpy(grant->hash, hash, STORE_HASH_BYTES);
    grant->job = job;
    deque_push_back(grants, grant);
}

/* client is NULL for a worker. The ledger is asked once for a file, and not for each part. */
static bool may_fetch(struct file_access *files, uint64_t peer, const struct link_peer *client,
                      const Wire__Transfer *want)
{
    const uint8_t *hash = want->hash.data;
    struct grant *grant = take_grant(files, peer, hash);
    struct borrower borrower = {node_core(files->node), peer, 0};
    const bool may = client ? grant || client_may_fetch(files, client, hash)
                            : (grant && is_lent(&borrower, grant->job)) ||
                                  worker_may_fetch(files, &borrower, hash);
    free(grant);
    if (may && want->offset + want->size < want->blob_size)
        keep_grant(files, peer, hash, borrower.job);
    return may;
}

/* The answer does not tell whether the store has the file. */
static void refuse(const struct file_access *files, uint64_t peer, const Wire__Transfer *want)
{
    Wire__Transfer missing = *want;
    missing.kind = want->kind == WIRE__TRANSFER__KIND__WANT ? WIRE__TRANSFER__KIND__MISSING
                                                            : WIRE__TRANSFER__KIND__CHECKS;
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
static bool review(struct file_access *files, struct worker_wants *queue, bool tick)
{
    for (size_t left = queue->wants.count; left; left--) {
        struct waiting_want *waiting = deque_pop_front(&queue->wants);
        waiting->ticks += tick;
        if (may_fetch(files, queue->worker, NULL, waiting->want)) {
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

bool file_access_admit(struct file_access *files, uint64_t peer, const Wire__Transfer *transfer)
{
    if (transfer->kind != WIRE__TRANSFER__KIND__WANT &&
        transfer->kind != WIRE__TRANSFER__KIND__WANT_CHECKS)
        return true;
    if (transfer->hash.len != STORE_HASH_BYTES || transfer->data.len)
        return false;
    const struct link_peer *client = peers_client(node_peers(files->node), peer);
    if (may_fetch(files, peer, client, transfer))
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
    return peer && client_may_fetch(files, peer, blob->hash);
}

void file_access_committed(struct file_access *files)
{
    if (files->waiting.count)
        review_all(files, false);
}

void file_access_peer_gone(struct file_access *files, uint64_t peer)
{
    worker_wants_free(map_take(&files->waiting, peer));
    grants_free(map_take(&files->grants, peer));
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
    map_free(&files->grants, grants_free);
}
