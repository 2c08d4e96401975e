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

void herald_note_change(struct herald *herald)
{
    if (!herald->due_ms)
        herald->due_ms = MAX(herald->outbox->now_ms + GATHER_MS, herald->calm_ms);
}

void herald_hear_hello(struct herald *herald, const Wire__Hello *hello)
{
    herald->wanted = herald->wanted || hello->address[0];
    if (!hello->update)
        herald_note_change(herald);
}

static double cost_at(const struct herald *herald, double ratio)
{
    struct strategy grid;
    layout_shape(&grid, herald->nodes, ratio);
    const double cost = herald->posts * grid.sides[1] + herald->queries * grid.sides[0];
    strategy_free(&grid);
    return cost;
}

void herald_hear_usage(struct herald *herald, uint64_t node, const Wire__Directory *usage)
{
    if (!member_find(herald->batch, node) && node != COORDINATOR_NODE)
        return;
    herald->wanted = true;
    const double kept = exp(-(double)(herald->outbox->now_ms - herald->faded_ms) / FADE_MS);
    herald->faded_ms = herald->outbox->now_ms;
    herald->posts = herald->posts * kept + usage->posts;
    herald->queries = herald->queries * kept + usage->queries;
    const double ratio = (herald->queries + 1) / (herald->posts + 1);
    if (!herald->nodes) {
        herald_note_change(herald);
    } else if (herald->posts + herald->queries >= LEAST_SAMPLE &&
               cost_at(herald, ratio) < WORTHWHILE * cost_at(herald, herald->ratio)) {
        herald->ratio = ratio;
        herald_note_change(herald);
    }
}

Wire__Notice *herald_queue(struct herald *herald, uint64_t node, const char *name)
{
    const uint64_t now_ms = herald->outbox->now_ms;
    const struct member *member = member_find(herald->batch, node);
    struct deque queue = {0};
    board_read(&herald->queues, name, now_ms, &queue);
    size_t place = 0;
    while (place < queue.count && ((struct pinning *)deque_at(&queue, place))->notice->node != node)
        place++;
    const struct pinning *ahead = place ? deque_at(&queue, (place - 1) / 2) : NULL;
    deque_free(&queue, NULL);
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = proto_borrow(name);
    notice.node = node;
    notice.depth = ahead ? ahead->notice->depth + 1 : 1;
    if (member && member->hello->address[0])
        board_pin(&herald->queues, &notice, now_ms, now_ms + QUEUE_MS);
    return ahead ? ahead->notice : NULL;
}

/* After a restart, those that have yet to report keep their places. */
static bool is_listed(const struct herald *herald, const struct member *member)
{
    const struct route *route = map_get(&herald->outbox->overlay->routes, member->node);
    return member->state != MEMBER_LOST && (member->awaited || (route && route->via));
}

static void publish(struct herald *herald)
{
    const struct deque *members = &herald->batch->members;
    Wire__Layout list = WIRE__LAYOUT__INIT;
    list.nodes = alloc_zeroed(members->count + 1, sizeof *list.nodes);
    list.addresses = alloc_zeroed(members->count + 1, sizeof *list.addresses);
    for (size_t i = 0; i < members->count && list.n_nodes < LAYOUT_MAX_NODES; i++) {
        const struct member *member = deque_at(members, i);
        if (is_listed(herald, member)) {
            list.nodes[list.n_nodes++] = member->node;
            list.addresses[list.n_addresses++] = member->hello->address;
        }
    }
    if (!list.n_nodes) {
        list.nodes[list.n_nodes++] = COORDINATOR_NODE;
        list.addresses[list.n_addresses++] = proto_borrow("");
    }
    list.epoch = herald->epoch =
        (herald->epoch ? herald->epoch : herald->outbox->overlay->serial) + 1;
    list.ratio = herald->ratio;
    herald->nodes = list.n_nodes;
    herald->calm_ms = herald->outbox->now_ms + list.n_nodes * list.n_nodes / ADDRESSES_PER_MS;
    Wire__Directory word = WIRE__DIRECTORY__INIT;
    word.kind = WIRE__DIRECTORY__KIND__LAYOUT;
    word.layout = &list;
    overlay_flood(herald->outbox->overlay, MESSAGE(DIRECTORY, directory, &word));
    outbox_send(herald->outbox, COORDINATOR_NODE, MESSAGE(DIRECTORY, directory, &word));
    free(list.nodes);
    free(list.addresses);
}

void herald_advance(struct herald *herald)
{
    if (!herald->wanted)
        return;
    if (herald->awaited != herald->batch->awaited)
        herald_note_change(herald);
    herald->awaited = herald->batch->awaited;
    if (herald->due_ms && outbox_is_due(herald->outbox, herald->due_ms)) {
        herald->due_ms = 0;
        publish(herald);
    }
    board_advance(&herald->queues, herald->outbox);
}
