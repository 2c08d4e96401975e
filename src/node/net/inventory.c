#include "node/net/inventory.h"

#include "core/overlay/overlay.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { PAGE_BYTES = 32768 * sizeof(uint64_t), RETRY_MS = 2000 };

struct inventory {
    struct node *node;
    struct map removed;  /* the keys that the next sweep drops */
    struct map sweeping; /* those of the sweep that runs, if it is not empty */
    struct buffer pinned;
    uv_work_t work;
    uv_timer_t timer;
    bool stopped;
};

static void send_page(struct node *node, uint64_t to, Wire__Inventory__Kind kind, const char *keys,
                      size_t size)
{
    Wire__Inventory page = WIRE__INVENTORY__INIT;
    page.kind = kind;
    page.keys = (ProtobufCBinaryData){size, proto_borrow(keys)};
    peers_send(node_peers(node), to, MESSAGE(INVENTORY, inventory, &page), false);
}

static void send_keys(struct node *node, uint64_t to, Wire__Inventory__Kind kind,
                      const struct buffer *keys)
{
    for (size_t at = 0; at < keys->size; at += PAGE_BYTES)
        send_page(node, to, kind, keys->data + at, MIN(keys->size - at, PAGE_BYTES));
}

void inventory_ask(struct node *node, uint64_t member)
{
    send_page(node, member, WIRE__INVENTORY__KIND__ASK, NULL, 0);
}

void inventory_announce(struct node *node, const struct buffer *removed_keys)
{
    const struct map *routes = &core_overlay(node_core(node))->routes;
    size_t cursor = 0;
    for (const struct route *route; (route = map_next(routes, &cursor));)
        send_keys(node, route->place.node, WIRE__INVENTORY__KIND__REMOVED, removed_keys);
}

static bool is_wanted(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    return !map_get(&((const struct inventory *)context)->sweeping, store_key(hash));
}

static void sweep(uv_work_t *work)
{
    struct inventory *inventory = work->data;
    store_sweep(node_parts(inventory->node)->store, is_wanted, inventory);
}

static void on_timer(uv_timer_t *timer)
{
    struct inventory *inventory = timer->data;
    send_keys(inventory->node, COORDINATOR_NODE, WIRE__INVENTORY__KIND__HELD, &inventory->pinned);
    buffer_free(&inventory->pinned);
}

static void start_sweep(struct inventory *inventory);

static void on_swept(uv_work_t *work, int status)
{
    (void)status;
    struct inventory *inventory = work->data;
    if (inventory->stopped)
        return;
    size_t cursor = 0;
    for (const uint64_t *key; (key = map_next(&inventory->sweeping, &cursor));)
        if (store_knows(node_parts(inventory->node)->store, *key))
            buffer_add(&inventory->pinned, key, sizeof *key);
    map_free(&inventory->sweeping, free);
    if (inventory->pinned.size && !uv_is_active((uv_handle_t *)&inventory->timer))
        uv_timer_start(&inventory->timer, on_timer, RETRY_MS, 0);
    start_sweep(inventory);
}

static void start_sweep(struct inventory *inventory)
{
    if (inventory->sweeping.count || !inventory->removed.count)
        return;
    inventory->sweeping = inventory->removed;
    inventory->removed = (struct map){0};
    uv_queue_work(inventory->timer.loop, &inventory->work, sweep, on_swept);
}

void inventory_receive(struct inventory *inventory, uint64_t from, const Wire__Inventory *message)
{
    struct store *store = node_parts(inventory->node)->store;
    const bool is_held = message->kind == WIRE__INVENTORY__KIND__HELD;
    /* A client is told nothing of what is stored. */
    if (node_parts(inventory->node)->id == COORDINATOR_NODE
            ? !is_held || !map_get(&core_overlay(node_core(inventory->node))->routes, from)
            : is_held)
        return;
    struct buffer answer = {0};
    if (message->kind == WIRE__INVENTORY__KIND__ASK)
        store_list_keys(store, &answer);
    for (size_t at = 0; at + sizeof(uint64_t) <= message->keys.len; at += sizeof(uint64_t)) {
        const uint64_t key = store_key(message->keys.data + at);
        const bool known = store_knows(store, key);
        if (is_held && !known)
            buffer_add(&answer, &key, sizeof key);
        else if (!is_held && known && !map_get(&inventory->removed, key))
            map_put(&inventory->removed, key, alloc_bytes(&key, sizeof key));
    }
    send_keys(inventory->node, from,
              is_held ? WIRE__INVENTORY__KIND__REMOVED : WIRE__INVENTORY__KIND__HELD, &answer);
    buffer_free(&answer);
    start_sweep(inventory);
}

struct inventory *inventory_new(struct node *node)
{
    struct inventory *inventory = alloc_zeroed(1, sizeof *inventory);
    inventory->node = node;
    uv_timer_init(node_parts(node)->loop, &inventory->timer);
    inventory->timer.data = inventory->work.data = inventory;
    return inventory;
}

void inventory_stop(struct inventory *inventory)
{
    inventory->stopped = true;
    uv_timer_stop(&inventory->timer);
}

void inventory_free(struct inventory *inventory)
{
    map_free(&inventory->removed, free);
    map_free(&inventory->sweeping, free);
    buffer_free(&inventory->pinned);
    free(inventory);
}
