#include "core/directory/layout_publisher.h"

#include "base/hash.h"
#include "core/coordinator/coordinator.h"
#include "core/directory/directory.h"
#include "core/directory/shapes.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    GATHER_MS = 20,
    /* A flood carries n addresses to n nodes. This many in a millisecond is some 10 MB/s. */
    ADDRESSES_PER_MS = 300,
    FADE_MS = 60000,
    REVIEW_MS = 500,
    COUNTED_NAMES = 1024,
    QUEUE_MS = 30000,
};

void layout_publisher_note_change(struct layout_publisher *layout_publisher)
{
    if (!layout_publisher->due_ms)
        layout_publisher->due_ms =
            MAX(layout_publisher->outbox->now_ms + GATHER_MS, layout_publisher->not_before_ms);
}

void layout_publisher_hear_hello(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Hello *hello)
{
    const struct member *member = member_find(layout_publisher->coordinator, node);
    layout_publisher->wanted = layout_publisher->wanted || hello->address[0];
    if (!hello->update || (member && strcmp(member->hello->address, hello->address) != 0))
        layout_publisher_note_change(layout_publisher);
}

static bool is_count(double number)
{
    return number >= 0 && number <= UINT32_MAX;
}

void layout_publisher_hear_usage(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *usage)
{
    const uint64_t now_ms = layout_publisher->outbox->now_ms;
    if (!member_find(layout_publisher->coordinator, node) && node != COORDINATOR_NODE)
        return;
    layout_publisher->wanted = true;
    if (!layout_publisher->nodes)
        layout_publisher_note_change(layout_publisher);
    if (!layout_publisher->review_ms) {
        name_counts_fade(&layout_publisher->usage,
                         exp(-(double)(now_ms - layout_publisher->faded_ms) / FADE_MS));
        layout_publisher->faded_ms = now_ms;
        layout_publisher->review_ms = now_ms + REVIEW_MS;
    }
    for (size_t i = 0; i < MIN(usage->n_counts, DIRECTORY_MAX_REPORTED); i++)
        if (is_count(usage->counts[i]->posts) && is_count(usage->counts[i]->queries))
            name_counts_add(&layout_publisher->usage, usage->counts[i], COUNTED_NAMES);
}

/* list is NULL if the members are the same. */
static void flood(struct layout_publisher *layout_publisher, Wire__Layout *list)
{
    Wire__Directory word = WIRE__DIRECTORY__INIT;
    word.kind = WIRE__DIRECTORY__KIND__LAYOUT;
    word.epoch = layout_publisher->epoch;
    word.layout = list;
    word.shapes = layout_publisher->shapes;
    overlay_flood(layout_publisher->outbox->overlay, MESSAGE(DIRECTORY, directory, &word));
    outbox_send(layout_publisher->outbox, COORDINATOR_NODE, MESSAGE(DIRECTORY, directory, &word));
    map_free(&layout_publisher->ready, NULL);
}

void layout_publisher_hear_ready(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *ready)
{
    Wire__Shapes *shapes = layout_publisher->shapes;
    if (!map_get(&layout_publisher->listed, node) || ready->epoch != layout_publisher->epoch ||
        ready->lookup != shapes->version || shapes->settled)
        return;
    map_put(&layout_publisher->ready, node, layout_publisher);
    shapes->settled = layout_publisher->ready.count == layout_publisher->listed.count;
    if (shapes->settled)
        flood(layout_publisher, NULL);
}

static void review(struct layout_publisher *layout_publisher)
{
    Wire__Shapes *present = layout_publisher->shapes;
    Wire__Shapes *next =
        present && present->settled
            ? shapes_choose(present, &layout_publisher->usage, layout_publisher->nodes)
            : NULL;
    if (!next)
        return;
    next->version = present->version + 1;
    proto_free(present);
    layout_publisher->shapes = next;
    flood(layout_publisher, NULL);
}

Wire__Notice *layout_publisher_queue(struct layout_publisher *layout_publisher, uint64_t node,
                                     const char *name)
{
    const uint64_t now_ms = layout_publisher->outbox->now_ms;
    const struct member *member = member_find(layout_publisher->coordinator, node);
    struct deque queue = {0};
    notice_table_read(&layout_publisher->queues, name, now_ms, &queue);
    size_t place = 0;
    while (place < queue.count &&
           ((struct notice_entry *)deque_at(&queue, place))->notice->node != node)
        place++;
    const struct notice_entry *ahead = place ? deque_at(&queue, (place - 1) / 2) : NULL;
    deque_free(&queue, NULL);
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = proto_borrow(name);
    notice.node = node;
    notice.depth = ahead ? ahead->notice->depth + 1 : 1;
    if (member && member->hello->address[0]) {
        notice.value = (ProtobufCBinaryData){strlen(member->hello->address),
                                             (uint8_t *)member->hello->address};
        notice_table_put(&layout_publisher->queues, &notice, now_ms, now_ms + QUEUE_MS);
    }
    return ahead ? ahead->notice : NULL;
}

/* After a restart, those that have yet to report keep their places. */
static bool is_listed(const struct layout_publisher *layout_publisher, const struct member *member)
{
    const struct route *route = map_get(&layout_publisher->outbox->overlay->routes, member->node);
    return member->state != MEMBER_LOST && (member->awaited || (route && route->via));
}

static void publish(struct layout_publisher *layout_publisher)
{
    const struct deque *members = &layout_publisher->coordinator->members.list;
    Wire__Layout list = WIRE__LAYOUT__INIT;
    list.nodes = alloc_zeroed(members->count + 1, sizeof *list.nodes);
    list.addresses = alloc_zeroed(members->count + 1, sizeof *list.addresses);
    for (size_t i = 0; i < members->count && list.n_nodes < LAYOUT_MAX_NODES; i++) {
        const struct member *member = deque_at(members, i);
        if (is_listed(layout_publisher, member)) {
            list.nodes[list.n_nodes++] = member->node;
            list.addresses[list.n_addresses++] = member->hello->address;
        }
    }
    if (!list.n_nodes) {
        list.nodes[list.n_nodes++] = COORDINATOR_NODE;
        list.addresses[list.n_addresses++] = proto_borrow("");
    }
    list.epoch = layout_publisher->epoch =
        (layout_publisher->epoch ? layout_publisher->epoch
                                 : layout_publisher->outbox->overlay->serial) +
        1;
    if (!layout_publisher->shapes) {
        layout_publisher->shapes = proto_copy(&(Wire__Shapes)WIRE__SHAPES__INIT);
        layout_publisher->shapes->version = hash_mix(list.epoch);
    }
    map_free(&layout_publisher->listed, NULL);
    map_put(&layout_publisher->listed, COORDINATOR_NODE, layout_publisher);
    for (size_t i = 0; i < list.n_nodes; i++)
        map_put(&layout_publisher->listed, list.nodes[i], layout_publisher);
    layout_publisher->nodes = list.n_nodes;
    layout_publisher->not_before_ms =
        layout_publisher->outbox->now_ms + list.n_nodes * list.n_nodes / ADDRESSES_PER_MS;
    flood(layout_publisher, &list);
    free(list.nodes);
    free(list.addresses);
}

void layout_publisher_advance(struct layout_publisher *layout_publisher)
{
    if (!layout_publisher->wanted)
        return;
    if (layout_publisher->awaited != layout_publisher->coordinator->members.awaited)
        layout_publisher_note_change(layout_publisher);
    layout_publisher->awaited = layout_publisher->coordinator->members.awaited;
    if (layout_publisher->due_ms &&
        outbox_is_due(layout_publisher->outbox, layout_publisher->due_ms)) {
        layout_publisher->due_ms = 0;
        publish(layout_publisher);
    }
    if (layout_publisher->review_ms &&
        outbox_is_due(layout_publisher->outbox, layout_publisher->review_ms)) {
        layout_publisher->review_ms = 0;
        review(layout_publisher);
    }
    notice_table_advance(&layout_publisher->queues, layout_publisher->outbox);
}

void layout_publisher_free(struct layout_publisher *layout_publisher)
{
    proto_free(layout_publisher->shapes);
    map_free(&layout_publisher->listed, NULL);
    map_free(&layout_publisher->ready, NULL);
    name_counts_free(&layout_publisher->usage);
    notice_table_free(&layout_publisher->queues);
}
