#include "core/directory/layout_publisher.h"

#include "core/coordinator/coordinator.h"
#include "core/directory/layout.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    GATHER_MS = 20,
    /* A flood carries n addresses to n nodes. This many in a millisecond is some 10 MB/s. */
    ADDRESSES_PER_MS = 300,
    FADE_MS = 60000,
    LEAST_SAMPLE = 100,
    QUEUE_MS = 30000,
};

/* A new shape makes every node post again, so it must save a tenth. */
#define WORTHWHILE 0.9

void layout_publisher_note_change(struct layout_publisher *layout_publisher)
{
    if (!layout_publisher->due_ms)
        layout_publisher->due_ms =
            MAX(layout_publisher->outbox->now_ms + GATHER_MS, layout_publisher->not_before_ms);
}

void layout_publisher_hear_hello(struct layout_publisher *layout_publisher,
                                 const Wire__Hello *hello)
{
    layout_publisher->wanted = layout_publisher->wanted || hello->address[0];
    if (!hello->update)
        layout_publisher_note_change(layout_publisher);
}

static double cost_at(const struct layout_publisher *layout_publisher, double ratio)
{
    struct strategy grid;
    layout_shape(&grid, layout_publisher->nodes, ratio);
    const double cost =
        layout_publisher->posts * grid.sides[1] + layout_publisher->queries * grid.sides[0];
    strategy_free(&grid);
    return cost;
}

void layout_publisher_hear_usage(struct layout_publisher *layout_publisher, uint64_t node,
                                 const Wire__Directory *usage)
{
    if (!member_find(layout_publisher->coordinator, node) && node != COORDINATOR_NODE)
        return;
    layout_publisher->wanted = true;
    const double kept =
        exp(-(double)(layout_publisher->outbox->now_ms - layout_publisher->faded_ms) / FADE_MS);
    layout_publisher->faded_ms = layout_publisher->outbox->now_ms;
    layout_publisher->posts = layout_publisher->posts * kept + usage->posts;
    layout_publisher->queries = layout_publisher->queries * kept + usage->queries;
    const double ratio = (layout_publisher->queries + 1) / (layout_publisher->posts + 1);
    if (!layout_publisher->nodes) {
        layout_publisher_note_change(layout_publisher);
    } else if (layout_publisher->posts + layout_publisher->queries >= LEAST_SAMPLE &&
               cost_at(layout_publisher, ratio) <
                   WORTHWHILE * cost_at(layout_publisher, layout_publisher->ratio)) {
        layout_publisher->ratio = ratio;
        layout_publisher_note_change(layout_publisher);
    }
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
    if (member && member->hello->address[0])
        notice_table_put(&layout_publisher->queues, &notice, now_ms, now_ms + QUEUE_MS);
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
    list.ratio = layout_publisher->ratio;
    layout_publisher->nodes = list.n_nodes;
    layout_publisher->not_before_ms =
        layout_publisher->outbox->now_ms + list.n_nodes * list.n_nodes / ADDRESSES_PER_MS;
    Wire__Directory word = WIRE__DIRECTORY__INIT;
    word.kind = WIRE__DIRECTORY__KIND__LAYOUT;
    word.layout = &list;
    overlay_flood(layout_publisher->outbox->overlay, MESSAGE(DIRECTORY, directory, &word));
    outbox_send(layout_publisher->outbox, COORDINATOR_NODE, MESSAGE(DIRECTORY, directory, &word));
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
    notice_table_advance(&layout_publisher->queues, layout_publisher->outbox);
}
