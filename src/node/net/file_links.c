#include "node/net/file_links.h"

#include "link/uplink.h"
#include "store/catalog.h"
#include "wire/proto.h"

#include <assert.h>
#include <endian.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

/* Above the id of every node and client. */
#define FIRST_ID (UINT64_C(1) << 63)

/* Counting ticks, a process that was frozen blames no peer for the time that it missed. */
enum {
    TICK_MS = 100,
    /* A kernel answers a dial however busy its machine is, so by then a firewall has dropped it. */
    CONNECT_TICKS = 5,
    HANDSHAKE_TICKS = 40,
    IDLE_TICKS = 300,
    FAILURE_TICKS = 3000, /* for which a dial is not tried again */
};

struct file_link {
    struct file_links *links;
    struct link *link; /* NULL unless it is up */
    uint64_t id;
    /* The rest is for one that this node has dialled. */
    uint64_t member;
    char *address;
    struct uplink *uplink; /* NULL once it has failed */
    uint32_t ticks;        /* since the dial began or failed, or the link was used */
    uint32_t connect_ticks;
};

static void attach(struct file_link *file_link, struct link *link)
{
    struct file_links *links = file_link->links;
    file_link->link = link;
    file_link->id = FIRST_ID + ++links->last_id;
    map_put(&links->by_id, file_link->id, file_link);
    map_put(&links->by_link, (uintptr_t)link, file_link);
    blob_transfer_helper_up(links->blob_transfer, file_link->id);
}

static void forget(struct file_link *file_link)
{
    struct file_links *links = file_link->links;
    if (file_link->link) {
        links->former_bytes += link_bytes_sent(file_link->link);
        map_take(&links->by_id, file_link->id);
        map_take(&links->by_link, (uintptr_t)file_link->link);
        link_close(file_link->link, "it is not needed");
        if (!links->closed)
            blob_transfer_peer_down(links->blob_transfer, file_link->id);
    }
    if (file_link->address)
        map_take(&links->by_member, file_link->member);
    uplink_close(file_link->uplink);
    free(file_link->address);
    free(file_link);
}

static void give_up(struct file_link *file_link, bool unanswered)
{
    const struct file_links *links = file_link->links;
    uplink_close(file_link->uplink);
    file_link->uplink = NULL;
    file_link->ticks = 0;
    links->dialled(links->context, file_link->member, 0, unanswered);
}

static void on_up(void *user, struct link *link)
{
    struct file_link *file_link = user;
    const struct file_links *links = file_link->links;
    if (link_peer(link)->id != file_link->member) { /* which has left that address to another */
        give_up(file_link, false);
        return;
    }
    file_link->ticks = 0;
    attach(file_link, link);
    links->dialled(links->context, file_link->member, file_link->id, false);
}

/* What stands for the blob's hash on this link. */
static struct blob alias_of(const struct file_link *file_link, const struct blob *blob)
{
    const uint64_t self = file_link->links->self, other = link_peer(file_link->link)->id;
    struct {
        uint8_t hash[STORE_HASH_BYTES];
        uint64_t asker, holder;
    } named = {.asker = htole64(file_link->address ? self : other),
               .holder = htole64(file_link->address ? other : self)};
    memcpy(named.hash, blob->hash, sizeof named.hash);
    struct blob alias = blob_of_bytes(&named, sizeof named);
    memcpy(alias.hash, blob->hash, STORE_HASH_BYTES / 2);
    return alias;
}

static void take_transfer(const struct file_link *file_link, Wire__Transfer transfer)
{
    const bool is_answer = transfer.kind == WIRE__TRANSFER__KIND__PART ||
                           transfer.kind == WIRE__TRANSFER__KIND__MISSING;
    struct blob blob;
    if (is_answer != (file_link->address != NULL) ||
        !blob_from_wire(&blob, &(Wire__Blob){.hash = transfer.hash}))
        return;
    catalog_complete_hash(file_link->links->store, &blob);
    const struct blob alias = alias_of(file_link, &blob);
    if (CRYPTO_memcmp(alias.hash, transfer.hash.data, STORE_HASH_BYTES) == 0) {
        transfer.hash = blob_to_wire(&blob).hash;
        blob_transfer_receive(file_link->links->blob_transfer, file_link->id, &transfer);
    } else if (transfer.kind == WIRE__TRANSFER__KIND__WANT) {
        transfer.kind = WIRE__TRANSFER__KIND__MISSING;
        link_send(file_link->link, &transfer, true);
    }
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct file_link *file_link = user;
    struct file_links *links = file_link->links;
    const Wire__Transfer *transfer =
        proto_unpack_into(&links->arena, &wire__transfer__descriptor, bytes, size);
    file_link->ticks = 0;
    if (transfer)
        take_transfer(file_link, *transfer);
    else
        link_close(file_link->link, "a message cannot be read");
    arena_clear(&links->arena);
}

static void on_down(void *user, const char *why)
{
    (void)why;
    struct file_link *file_link = user;
    if (file_link->link)
        forget(file_link);
    else
        give_up(file_link, false);
}

static void tick(struct file_link *file_link)
{
    const uint32_t ticks = ++file_link->ticks;
    if (file_link->link || !file_link->uplink) {
        if (ticks > (file_link->link ? IDLE_TICKS : FAILURE_TICKS))
            forget(file_link);
    } else if (ticks > HANDSHAKE_TICKS || (uplink_is_connecting(file_link->uplink) &&
                                           ++file_link->connect_ticks >= CONNECT_TICKS)) {
        give_up(file_link, true);
    }
}

/* The caller frees the list. */
static struct deque list_of(const struct map *map)
{
    struct deque list = {0};
    size_t cursor = 0;
    for (struct file_link *file_link; (file_link = map_next(map, &cursor));)
        deque_push_back(&list, file_link);
    return list;
}

static void on_tick(uv_timer_t *timer)
{
    struct file_links *links = timer->data;
    struct deque dialled = list_of(&links->by_member);
    for (size_t i = 0; i < dialled.count; i++)
        tick(deque_at(&dialled, i));
    deque_free(&dialled, NULL);
    if (!links->by_member.count)
        uv_timer_stop(timer);
}

static size_t count_dialled(const struct file_links *links)
{
    size_t count = 0, cursor = 0;
    for (const struct file_link *file_link; (file_link = map_next(&links->by_member, &cursor));)
        count += file_link->uplink != NULL;
    return count;
}

static void dial(struct file_links *links, uint64_t member, const char *address)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_down};
    struct file_link *file_link = alloc_zeroed(1, sizeof *file_link);
    *file_link = (struct file_link){links, .member = member, .address = alloc_string(address)};
    map_put(&links->by_member, member, file_link);
    struct error error;
    file_link->uplink = uplink_open_for_files(links->timer.loop, links->directory, address, &hooks,
                                              file_link, &error);
    if (!uv_is_active((uv_handle_t *)&links->timer))
        uv_timer_start(&links->timer, on_tick, TICK_MS, TICK_MS);
    if (!file_link->uplink)
        give_up(file_link, false);
}

bool file_links_are_off(void)
{
    const char *off = getenv("MUSTER_NO_PEERS");
    return off && *off;
}

void file_links_dial(struct file_links *links, uint64_t member, const char *address)
{
    struct file_link *known = map_get(&links->by_member, member);
    if (known && !known->uplink && strcmp(known->address, address) != 0) {
        forget(known);
        known = NULL;
    }
    if (known && known->link) {
        known->ticks = 0;
        links->dialled(links->context, member, known->id, false);
    } else if (known ? !known->uplink
                     : count_dialled(links) >= FILE_LINKS_MAX_DIALLED || file_links_are_off()) {
        links->dialled(links->context, member, 0, false);
    } else if (!known) {
        dial(links, member, address);
    }
}

void file_links_accept(struct file_links *links, struct link *link)
{
    if (links->closed) {
        link_close(link, "this node is stopping");
        return;
    }
    struct file_link *file_link = alloc_zeroed(1, sizeof *file_link);
    file_link->links = links;
    attach(file_link, link);
}

void file_links_receive(struct file_links *links, struct link *link, const void *bytes, size_t size)
{
    struct file_link *file_link = map_get(&links->by_link, (uintptr_t)link);
    if (file_link)
        on_received(file_link, bytes, size);
}

void file_links_detach(struct file_links *links, struct link *link)
{
    struct file_link *file_link = map_get(&links->by_link, (uintptr_t)link);
    if (file_link)
        forget(file_link);
}

void file_links_send(const struct file_links *links, uint64_t helper,
                     const Wire__Transfer *transfer, bool bulk)
{
    const struct file_link *file_link = map_get(&links->by_id, helper);
    struct blob blob;
    assert(file_link && transfer->hash.len == sizeof blob.hash);
    memcpy(blob.hash, transfer->hash.data, sizeof blob.hash);
    const struct blob alias = alias_of(file_link, &blob);
    Wire__Transfer masked = *transfer;
    masked.hash = blob_to_wire(&alias).hash;
    link_send(file_link->link, &masked, bulk);
}

struct link *file_links_find(const struct file_links *links, uint64_t helper)
{
    const struct file_link *file_link = map_get(&links->by_id, helper);
    return file_link ? file_link->link : NULL;
}

struct link *file_links_next(const struct file_links *links, size_t *cursor)
{
    const struct file_link *file_link = map_next(&links->by_id, cursor);
    return file_link ? file_link->link : NULL;
}

uint64_t file_links_bytes_sent(const struct file_links *links)
{
    uint64_t bytes = links->former_bytes;
    size_t cursor = 0;
    for (const struct link *link; (link = file_links_next(links, &cursor));)
        bytes += link_bytes_sent(link);
    return bytes;
}

void file_links_start(struct file_links *links, uv_loop_t *loop)
{
    uv_timer_init(loop, &links->timer);
    links->timer.data = links;
}

static void forget_all(struct map *map)
{
    struct deque list = list_of(map);
    for (size_t i = 0; i < list.count; i++)
        forget(deque_at(&list, i));
    deque_free(&list, NULL);
    map_free(map, NULL);
}

void file_links_close(struct file_links *links)
{
    links->closed = true;
    uv_timer_stop(&links->timer);
    forget_all(&links->by_member);
    forget_all(&links->by_id);
    map_free(&links->by_link, NULL);
    arena_free(&links->arena);
}
