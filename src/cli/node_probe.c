/* `muster nodes --probe` runs a graph algorithm over the pool's links, and prints its result. */
#include "base/console.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/node_query.h"
#include "client/output/json.h"
#include "core/graph/graph_algo.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { TIMEOUT_MS = 30000, NAME_COLUMNS = 16 };

struct outcome {
    const struct graph_algo_algorithm *algorithm;
    const Wire__Findings *findings;
    struct map by_node;
    const char *root;
    uint64_t agreeing;
    uint64_t links;
    uint64_t messages;
    uint64_t setup_messages;
    uint64_t depth_sum;
    uint32_t depth;
    uint32_t hops;
};

static int by_depth(const void *left_item, const void *right_item)
{
    const Wire__Standing *left = *(Wire__Standing *const *)left_item;
    const Wire__Standing *right = *(Wire__Standing *const *)right_item;
    if (left->depth != right->depth)
        return left->depth < right->depth ? -1 : 1;
    return strverscmp(left->name, right->name);
}

/* NULL for none. */
static const char *name_of(const struct outcome *outcome, uint64_t node)
{
    const Wire__Standing *standing = map_get(&outcome->by_node, node);
    return standing ? standing->name : NULL;
}

static void add_up(struct outcome *outcome)
{
    Wire__Standing **standings = outcome->findings->standings;
    const size_t count = outcome->findings->n_standings;
    qsort(standings, count, sizeof(Wire__Standing *), by_depth);
    outcome->root = standings[0]->name;
    for (size_t i = 0; i < count; i++) {
        map_put(&outcome->by_node, standings[i]->node, standings[i]);
        outcome->agreeing += standings[i]->root == standings[0]->node;
        outcome->links += standings[i]->degree;
        outcome->messages += standings[i]->messages;
        outcome->setup_messages += standings[i]->setup_messages;
        outcome->depth_sum += standings[i]->depth;
        outcome->depth = MAX(outcome->depth, standings[i]->depth);
        outcome->hops = MAX(outcome->hops, standings[i]->hops);
    }
    outcome->links /= 2;
}

static void add_json(const struct outcome *outcome, struct buffer *text)
{
    const Wire__Findings *findings = outcome->findings;
    json_t *tree = json_array();
    for (size_t i = 0; i < findings->n_standings; i++) {
        const Wire__Standing *node = findings->standings[i];
        const char *parent = name_of(outcome, node->parent);
        json_array_append_new(
            tree, json_pack("{so so sI sI sI}", "name", json_of_bytes(node->name), "parent",
                            parent ? json_of_bytes(parent) : json_null(), "depth",
                            (json_int_t)node->depth, "links", (json_int_t)node->degree, "messages",
                            (json_int_t)node->messages));
    }
    json_add_line(
        json_pack("{ss sI sI so sI sI sI sI sI sI sI so so}", "algorithm", outcome->algorithm->name,
                  "nodes", (json_int_t)findings->n_standings, "edges", (json_int_t)outcome->links,
                  outcome->algorithm->elects ? "leader" : "source", json_of_bytes(outcome->root),
                  "agreeing", (json_int_t)outcome->agreeing, "depth", (json_int_t)outcome->depth,
                  "depth_sum", (json_int_t)outcome->depth_sum, "messages",
                  (json_int_t)outcome->messages, "setup_messages",
                  (json_int_t)outcome->setup_messages, "time", (json_int_t)outcome->hops,
                  "elapsed_ms", (json_int_t)findings->elapsed_ms, "tree", tree, "silent",
                  json_of_list(findings->silent, findings->n_silent)),
        text);
}

static void add_table(const struct outcome *outcome, struct buffer *text)
{
    const Wire__Findings *findings = outcome->findings;
    buffer_format(text, "algorithm  %s\nnodes      %zu\nedges      %" PRIu64 "\n%s     ",
                  outcome->algorithm->name, findings->n_standings, outcome->links,
                  outcome->algorithm->elects ? "leader" : "source");
    text_add_printable(text, outcome->root, VALIDATE_MAX_NAME_BYTES);
    buffer_format(text, ", named by %" PRIu64 " of the nodes\nmessages   %" PRIu64,
                  outcome->agreeing, outcome->messages);
    if (outcome->setup_messages)
        buffer_format(text, ", of which %" PRIu64 " set the synchronizer up",
                      outcome->setup_messages);
    buffer_format(
        text, "\ntime       %" PRIu32 " hop%s, %" PRIu64 " ms\n\n%-*s%-*sDEPTH  LINKS  MESSAGES\n",
        outcome->hops, text_plural(outcome->hops), findings->elapsed_ms, NAME_COLUMNS, "NODE",
        NAME_COLUMNS, "PARENT");
    for (size_t i = 0; i < findings->n_standings; i++) {
        const Wire__Standing *node = findings->standings[i];
        const char *parent = name_of(outcome, node->parent);
        node_query_add_cell(text, node->name, NAME_COLUMNS);
        node_query_add_cell(text, parent ? parent : "-", NAME_COLUMNS);
        buffer_format(text, "%5" PRIu32 " %6" PRIu32 " %9" PRIu64 "\n", node->depth, node->degree,
                      node->messages);
    }
}

static int refuse(const char *name)
{
    struct buffer known = {0};
    for (size_t i = 0; graph_algo_algorithm_at(i); i++)
        buffer_format(&known, "%s%s", i ? ", " : "", graph_algo_algorithm_at(i)->name);
    console_say("there is no algorithm '%s'; --probe takes one of %s", name, buffer_text(&known));
    buffer_free(&known);
    return CONSOLE_FAILED;
}

int node_query_probe(const char *algorithm, bool json)
{
    struct outcome outcome = {.algorithm = graph_algo_algorithm_named(algorithm)};
    if (!outcome.algorithm)
        return refuse(algorithm);
    Wire__Broadcast broadcast = WIRE__BROADCAST__INIT;
    broadcast.algorithm = proto_borrow(algorithm);
    broadcast.timeout_ms = TIMEOUT_MS;
    struct error error = {.text = "the coordinator's answer names no node"};
    Wire__Findings *findings = node_query(&broadcast, &error);
    if (!findings || !findings->n_standings) {
        proto_free(findings);
        return console_fail(&error);
    }
    outcome.findings = findings;
    add_up(&outcome);
    struct buffer text = {0};
    (json ? add_json : add_table)(&outcome, &text);
    const int status = console_print(&text);
    node_query_say_silent(findings);
    map_free(&outcome.by_node, NULL);
    proto_free(findings);
    return status;
}
