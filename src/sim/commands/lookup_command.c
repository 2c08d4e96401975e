/* muster sim lookup. Only the nodes that post or query are given the layout, as the others need
 * none to keep and answer. That keeps the memory linear in the pool's size. */
#include "core/directory/directory.h"
#include "core/overlay/overlay.h"
#include "sim/commands/command.h"
#include "sim/rng.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { MAX_QUERIES = 1000, FIRST_NODE = COORDINATOR_NODE + 1 };

static const char usage[] =
    "Usage: muster sim lookup [OPTION]...\n"
    "\n"
    "Runs the pool's directory: one node posts a name, and others look it up. Counts the "
    "messages,\n"
    "with answers and those to oneself, on the square grid and on the one shaped for that ratio.\n"
    "\n"
    "  --nodes N    at most 16384, and 100 by default\n"
    "  --queries N  for the one post; at most 1000, and 100 by default\n"
    "  --json       print an array of the two rows\n"
    "\n"
    "Example: muster sim lookup --nodes 10000 --queries 100\n";

struct lookup_node {
    struct outbox outbox;
    struct overlay overlay;
    struct directory directory;
};

struct lookup_network {
    struct lookup_node *sites;
    Wire__Layout list;
    Wire__Shapes shapes;
    struct deque flight;
    uint64_t found;
};

static void on_effect(void *context, const struct effect *effect)
{
    if (effect->kind == EFFECT_SEND)
        deque_push_back(&((struct lookup_network *)context)->flight,
                        proto_copy(effect->send.message));
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    (void)notices;
    ((struct lookup_network *)context)->found += count;
}

static void advance(struct lookup_network *network, struct lookup_node *site)
{
    directory_advance(&site->directory);
    effects_perform(&site->outbox.effects, on_effect, network);
    effects_free(&site->outbox.effects); /* or thousands of idle sites would each keep an arena */
    for (Wire__Message *message; (message = deque_pop_front(&site->outbox.inbox));)
        deque_push_back(&network->flight, message);
}

/* Lets the site act on the layout, and delivers all that follows. Returns the count of messages. */
static uint64_t play(struct lookup_network *network, struct lookup_node *first)
{
    uint64_t messages = 0;
    Wire__Directory word = WIRE__DIRECTORY__INIT;
    word.kind = WIRE__DIRECTORY__KIND__LAYOUT;
    word.layout = &network->list;
    word.shapes = &network->shapes;
    Wire__Message *layout = MESSAGE(DIRECTORY, directory, &word);
    layout->from = COORDINATOR_NODE;
    directory_receive(&first->directory, layout);
    advance(network, first);
    for (Wire__Message *message; (message = deque_pop_front(&network->flight));) {
        struct lookup_node *site = &network->sites[message->to - FIRST_NODE];
        if (!overlay_receive(&site->overlay, message, 0))
            messages += directory_receive(&site->directory, message);
        advance(network, site);
        proto_free(message);
    }
    layout_free(&first->directory.layout);
    first->directory.layout = (struct layout){0};
    return messages;
}

static json_t *measure(size_t nodes, uint64_t queries, bool weighted)
{
    struct lookup_network network = {alloc_zeroed(nodes, sizeof(struct lookup_node)),
                                     .list = WIRE__LAYOUT__INIT, .shapes = WIRE__SHAPES__INIT};
    network.list.nodes = alloc_zeroed(nodes, sizeof(uint64_t));
    network.list.addresses = alloc_zeroed(nodes, sizeof(char *));
    network.list.n_nodes = network.list.n_addresses = nodes;
    network.shapes.keys = (uint64_t[]){name_counts_key("").key};
    network.shapes.ratios = (double[]){(double)queries};
    network.shapes.n_keys = network.shapes.n_ratios = weighted;
    network.shapes.settled = true;
    for (size_t i = 0; i < nodes; i++) {
        struct lookup_node *site = &network.sites[i];
        site->outbox = (struct outbox){.node = FIRST_NODE + i};
        overlay_init(&site->overlay, &site->outbox, (struct overlay_hooks){0});
        site->overlay.root = site->overlay.parent = COORDINATOR_NODE;
        directory_init(&site->directory, &site->outbox, NULL);
        network.list.nodes[i] = FIRST_NODE + i;
        network.list.addresses[i] = proto_borrow("");
    }
    struct rng rng = {1};
    struct lookup_node *poster = &network.sites[rng_between(&rng, 0, nodes - 1)];
    directory_post(&poster->directory, &(Wire__Notice)WIRE__NOTICE__INIT, 0);
    const uint64_t post = play(&network, poster);
    uint64_t lookups = 0;
    for (uint64_t i = 0; i < queries; i++) {
        struct lookup_node *asker = &network.sites[rng_between(&rng, 0, nodes - 1)];
        directory_query(&asker->directory, "", on_found, &network);
        if (asker == poster) /* or it would post again, for what it takes to be a new layout */
            notice_table_remove(&asker->directory.own, "", asker->outbox.node);
        lookups += play(&network, asker);
    }
    for (size_t i = 0; i < nodes; i++) {
        directory_free(&network.sites[i].directory);
        overlay_free(&network.sites[i].overlay);
        outbox_free(&network.sites[i].outbox);
    }
    deque_free(&network.flight, NULL);
    free(network.list.nodes);
    free(network.list.addresses);
    free(network.sites);
    return json_pack("{ss sI sf sI sI}", "grid", weighted ? "weighted" : "square", "post",
                     (json_int_t)post, "lookup", (double)lookups / (double)queries, "messages",
                     (json_int_t)post + (json_int_t)lookups, "found", (json_int_t)network.found);
}

int sim_command_lookup(int argc, char **argv)
{
    uint64_t nodes = 100, queries = 100;
    bool json = false;
    const struct sim_option options[] = {{"nodes", .count = &nodes, 1, LAYOUT_MAX_NODES},
                                         {"queries", .count = &queries, 1, MAX_QUERIES},
                                         {"json", .given = &json},
                                         {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    json_t *rows = json_pack("[oo]", measure(nodes, queries, false), measure(nodes, queries, true));
    if (json)
        sim_command_print_json(json_incref(rows));
    else
        puts("GRID      THE POST  A LOOKUP    IN ALL  FOUND");
    for (size_t i = 0; !json && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("%-8s %9g %9g %9.0f %6g\n", json_string_value(json_object_get(row, "grid")),
               json_number_value(json_object_get(row, "post")),
               json_number_value(json_object_get(row, "lookup")),
               json_number_value(json_object_get(row, "messages")),
               json_number_value(json_object_get(row, "found")));
    }
    json_decref(rows);
    return 0;
}
