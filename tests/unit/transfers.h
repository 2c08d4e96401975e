/* A fixture: blob transfers on one loop, whose messages pass through a queue that the test
 * controls. */
#pragma once

#include "blobs.h"

#include "base/deque.h"
#include "store/blob_transfer.h"
#include "wire/proto.h"

#define BLOB_TRANSFER_TEST(test) cmocka_unit_test_setup_teardown(test, net_set_up, net_tear_down)

enum { TAKER, GIVER, SPARE, OTHER, SITE_COUNT };

struct site {
    struct net *net;
    uint64_t id;
    struct store *store;
    struct blob_transfer *blob_transfer;
    bool deaf;
    bool relays; /* between the taker and the giver */
    uint64_t sent_bytes;
    uint64_t spoilt_offset; /* it sends that part wrong, unless this is 0 */
};

struct letter {
    uint64_t from, to;
    Wire__Transfer *transfer;
};

struct net {
    void *workspace;
    uv_loop_t loop;
    struct site sites[SITE_COUNT];
    struct deque letters;
    uint32_t tick_ms;
    uint32_t stall_ticks;
    uint64_t delivered_bytes;
    bool seeks; /* the test then guides each pull from the giver */
    uint32_t sought_count, failed_helpers;
};

struct outcome {
    struct fetch *fetch;
    int call_count;
    struct error error;
};

static inline void net_send(void *context, uint64_t peer, const Wire__Transfer *transfer, bool bulk)
{
    struct site *site = context;
    assert_int_equal(bulk, transfer->kind == WIRE__TRANSFER__KIND__PART ||
                               transfer->kind == WIRE__TRANSFER__KIND__MISSING);
    site->sent_bytes += transfer->data.len;
    struct letter *letter = alloc_zeroed(1, sizeof *letter);
    *letter = (struct letter){site->id, peer, proto_copy(transfer)};
    if (transfer->kind == WIRE__TRANSFER__KIND__PART && transfer->offset &&
        transfer->offset == site->spoilt_offset)
        letter->transfer->data.data[0] ^= 1;
    deque_push_back(&site->net->letters, letter);
}

static inline size_t net_backlog(void *context, uint64_t peer)
{
    const struct site *site = context;
    return site->net->sites[peer].deaf ? site->sent_bytes : 0;
}

static inline bool net_seek(void *context, const struct blob *blob, uint64_t origin)
{
    (void)blob, (void)origin;
    struct net *net = ((struct site *)context)->net;
    net->sought_count += net->seeks;
    return net->seeks;
}

static inline void net_helper_failed(void *context, const struct blob *blob)
{
    (void)blob;
    ((struct site *)context)->net->failed_helpers++;
}

static inline void net_sought(void *context, const struct blob *blob)
{
    (void)blob;
    ((struct site *)context)->net->sought_count--;
}

static inline void net_free_letter(void *item)
{
    struct letter *letter = item;
    proto_free(letter->transfer);
    free(letter);
}

static inline void net_start(struct net *net)
{
    static const char *const names[] = {"taker", "giver", "spare", "other"};
    assert_int_equal(uv_loop_init(&net->loop), 0);
    for (uint64_t id = 0; id < SITE_COUNT; id++) {
        struct site *site = &net->sites[id];
        *site = (struct site){.net = net, .id = id};
        site->store = blobs_open(names[id], id == SPARE ? STORE_DURABLE : STORE_CACHE, UINT32_MAX);
        const struct blob_transfer_options options = {site,
                                                      net_send,
                                                      net_backlog,
                                                      .tick_ms = net->tick_ms,
                                                      .stall_ticks = net->stall_ticks,
                                                      .seek = net_seek,
                                                      .helper_failed = net_helper_failed,
                                                      .sought = net_sought,
                                                      .source = GIVER,
                                                      .is_source = id == GIVER};
        site->blob_transfer = blob_transfer_open(&net->loop, site->store, &options);
        for (uint64_t peer = 0; peer < SITE_COUNT; peer++)
            blob_transfer_peer_up(site->blob_transfer, peer);
    }
}

static inline void net_stop(struct net *net)
{
    for (size_t id = 0; id < SITE_COUNT; id++)
        blob_transfer_close(net->sites[id].blob_transfer);
    uv_run(&net->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&net->loop), 0);
    for (size_t id = 0; id < SITE_COUNT; id++)
        store_close(net->sites[id].store);
    deque_free(&net->letters, net_free_letter);
}

static inline int net_set_up(void **state)
{
    struct net *net = *state = alloc_zeroed(1, sizeof *net);
    net->tick_ms = 1;
    net->stall_ticks = UINT32_MAX;
    assert_int_equal(workspace_enter(&net->workspace), 0);
    net_start(net);
    return 0;
}

static inline int net_tear_down(void **state)
{
    struct net *net = *state;
    net_stop(net);
    const int result = workspace_leave(&net->workspace);
    free(net);
    return result;
}

/* Turns the loop once, and delivers at most one message. */
static inline void net_step(struct net *net)
{
    uv_run(&net->loop, net->letters.count ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    struct letter *letter = deque_pop_front(&net->letters);
    if (!letter)
        return;
    if (!net->sites[letter->to].deaf) {
        net->delivered_bytes += letter->transfer->data.len;
        (net->sites[letter->to].relays && letter->from == TAKER ? blob_transfer_relay
                                                                : blob_transfer_receive)(
            net->sites[letter->to].blob_transfer, letter->from, letter->transfer);
    }
    net_free_letter(letter);
}

static inline void net_deliver(struct net *net, uint64_t bytes)
{
    while (net->delivered_bytes < bytes)
        net_step(net);
}

/* The error, which is empty on success. */
static inline const char *net_await(struct net *net, const struct outcome *outcome)
{
    while (outcome->call_count == 0)
        net_step(net);
    assert_int_equal(outcome->call_count, 1);
    return outcome->error.text;
}

static inline void net_done(void *context, struct fetch *fetch, const struct error *error)
{
    struct outcome *outcome = context;
    assert_ptr_equal(fetch, outcome->fetch);
    outcome->call_count++;
    if (error)
        outcome->error = *error;
}

static inline void net_fetch(struct net *net, uint64_t peer, const struct blob *blob, bool patient,
                             struct outcome *outcome)
{
    Wire__Blob wire = blob_to_wire(blob);
    *outcome = (struct outcome){0};
    outcome->fetch = blob_transfer_fetch(net->sites[TAKER].blob_transfer, peer,
                                         (Wire__Blob *[]){&wire}, 1, patient, net_done, outcome);
}

/* Cuts the taker's link to a peer, and loses whatever is on its way. */
static inline void net_cut(struct net *net, uint64_t peer)
{
    deque_free(&net->letters, net_free_letter);
    blob_transfer_peer_down(net->sites[peer].blob_transfer, TAKER);
    blob_transfer_peer_down(net->sites[TAKER].blob_transfer, peer);
}

static inline void net_mend(struct net *net, uint64_t peer)
{
    blob_transfer_peer_up(net->sites[peer].blob_transfer, TAKER);
    blob_transfer_peer_up(net->sites[TAKER].blob_transfer, peer);
}
