#include "sim/network.h"

#include "ledger/apply.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { COMMIT_US = 1000 };

struct posted_event {
    struct network_node *node;
    struct event event;
    Wire__Message *message;
};

static void schedule(struct network *network, uint64_t delay_us, struct scheduled_call call)
{
    call.at_tick = network->event_queue.now_tick + delay_us;
    event_queue_add(&network->event_queue, call);
}

void network_after(struct network *network, uint64_t delay_us, action *act, void *subject)
{
    schedule(network, delay_us,
             (struct scheduled_call){.act = act, .subject = subject, .discard = free});
}

static void commit(void *subject)
{
    struct network_node *node = subject;
    struct network *network = node->network;
    struct deque answers = {0};
    const uint64_t writes = network->writes;
    if (!apply_writes(network->ledger, &network->uncommitted, &answers, &network->error))
        network->failed = network->done = true;
    buffer_clear(&network->uncommitted);
    for (Wire__Loaded *loaded; (loaded = deque_pop_front(&answers)); proto_free(loaded))
        network_step(node, (struct event){EVENT_LOADED, .loaded = loaded});
    deque_free(&answers, NULL);
    network_step(node, (struct event){EVENT_COMMITTED, .writes = writes});
}

static void on_timer(void *subject)
{
    struct network_node *node = subject;
    if (node->wake_ms > node->network->event_queue.now_tick / 1000)
        return;
    node->wake_ms = NEVER;
    network_step(node, (struct event){.kind = EVENT_TIMER});
}

static void on_effect(void *context, const struct effect *effect)
{
    struct network_node *node = context;
    struct network *network = node->network;
    const uint64_t now_us = network->event_queue.now_tick;
    if (effect->kind == EFFECT_WRITE) {
        if (!network->uncommitted.size)
            schedule(network, COMMIT_US, (struct scheduled_call){.act = commit, .subject = node});
        proto_pack_frame(effect->write.change, &network->uncommitted);
        network->writes++;
    } else if (effect->kind == EFFECT_VOTER_RECORD) {
        network_post(node, 0, (struct event){EVENT_RECORDED, .writes = ++node->voter_records});
    } else if (effect->kind != EFFECT_WAKE) {
        network->on_effect(network->context, node, effect);
    } else if ((node->wake_ms = effect->at_ms) < NEVER / 1000) {
        schedule(network, MAX(effect->at_ms * 1000, now_us) - now_us,
                 (struct scheduled_call){.act = on_timer, .subject = node});
    }
}

void network_step(struct network_node *node, struct event event)
{
    event.now_ms = node->network->event_queue.now_tick / 1000;
    core_drive(node->core, &event, on_effect, node);
}

static void posted_event_free(void *pointer)
{
    proto_free(((struct posted_event *)pointer)->message);
    free(pointer);
}

static void deliver(void *subject)
{
    const struct posted_event *posted = subject;
    network_step(posted->node, posted->event);
    posted_event_free(subject);
}

void network_post(struct network_node *node, uint64_t delay_us, struct event event)
{
    struct posted_event *posted = alloc_zeroed(1, sizeof *posted);
    *posted = (struct posted_event){node, .event = event};
    if (event.kind == EVENT_MESSAGE)
        posted->event.message = posted->message = proto_copy(event.message);
    schedule(
        node->network, delay_us,
        (struct scheduled_call){.act = deliver, .subject = posted, .discard = posted_event_free});
}

struct network_node *network_add(struct network *network, uint64_t id)
{
    struct network_node *node = alloc_zeroed(1, sizeof *node);
    *node = (struct network_node){network, id, core_new(id), .wake_ms = NEVER};
    map_put(&network->nodes, id, node);
    return node;
}

struct network_node *network_join(struct network *network, uint64_t id, uint32_t slots)
{
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.slots = slots;
    return network_join_with(network, id, capacity);
}

struct network_node *network_join_with(struct network *network, uint64_t id, Wire__Hello capacity)
{
    struct network_node *node = network_add(network, id);
    char name[24];
    snprintf(name, sizeof name, "n%" PRIu64, id - COORDINATOR_NODE);
    capacity.name = name;
    capacity.incarnation = 1;
    network_step(node, (struct event){EVENT_CAPACITY, .capacity = &capacity});
    if (id != COORDINATOR_NODE) {
        network_step(map_get(&network->nodes, COORDINATOR_NODE),
                     (struct event){EVENT_LINK_UP, .link.peer = id});
        network_step(node, (struct event){EVENT_LINK_UP, .link.peer = COORDINATOR_NODE});
    }
    return node;
}

void network_run(struct network *network, uint64_t duration_us)
{
    struct event_queue *event_queue = &network->event_queue;
    const uint64_t until_us = duration_us == NEVER ? NEVER : event_queue->now_tick + duration_us;
    event_queue_run(event_queue, until_us, &network->done);
    if (!network->done && until_us != NEVER)
        event_queue->now_tick = until_us;
}

static void node_free(void *pointer)
{
    core_free(((struct network_node *)pointer)->core);
    free(pointer);
}

void network_free(struct network *network)
{
    event_queue_free(&network->event_queue);
    map_free(&network->nodes, node_free);
    buffer_free(&network->uncommitted);
}
