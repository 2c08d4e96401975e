#include "view/metrics.h"

#include "view/sanitize.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const NODE_STATES[] = {"ready", "owner-busy", "draining", "quarantined", "lost"};

/* The format gives the type by a name's end: _total is a counter's. */
static void begin(struct buffer *text, const char *name, const char *help)
{
    buffer_format(text, "# HELP muster_%s %s\n# TYPE muster_%s %s\n", name, help, name,
                  strstr(name, "_total") ? "counter" : "gauge");
}

/* labels has names and values in turn, and then NULL. */
static void add_sample(struct buffer *text, const char *name, const char *const *labels,
                       uint64_t value)
{
    buffer_format(text, "muster_%s", name);
    for (size_t i = 0; labels[i]; i += 2) {
        struct buffer clean = {0};
        sanitize_add(&clean, labels[i + 1], strlen(labels[i + 1]), false);
        buffer_format(text, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *at = buffer_text(&clean); *at; at++)
            buffer_format(text, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        buffer_add_text(text, labels[i + 2] ? "\"" : "\"}");
        buffer_free(&clean);
    }
    buffer_format(text, " %" PRIu64 "\n", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_single(struct buffer *text, const char *name, uint64_t value, const char *help)
{
    begin(text, name, help);
    add_sample(text, name, (const char *const[]){NULL}, value);
}

static void add_totals(struct buffer *text, const Wire__Totals *totals)
{
    add_single(text, "jobs_submitted_total", totals->submitted_jobs, "Jobs ever submitted.");
    add_single(text, "tasks_ended_total", totals->accepted_results,
               "Tasks that have ever succeeded or failed.");
    begin(text, "jobs", "Jobs that the pool keeps.");
    add_sample(text, "jobs", LABELS("state", "unfinished"), totals->open_jobs);
    add_sample(text, "jobs", LABELS("state", "ended"), totals->kept_jobs - totals->open_jobs);
    begin(text, "tasks", "Tasks of the jobs and stages that have not ended.");
    add_sample(text, "tasks", LABELS("state", "waiting"), totals->waiting_tasks);
    add_sample(text, "tasks", LABELS("state", "running"), totals->running_tasks);
    add_sample(text, "tasks", LABELS("state", "done"), totals->done_tasks);
    add_sample(text, "tasks", LABELS("state", "failed"), totals->failed_tasks);
    add_single(text, "ledger_bytes", totals->ledger_bytes, "Size of the ledger.");
    add_single(text, "store_bytes", totals->store_bytes, "Size of the stored files.");
    add_single(text, "disk_free_bytes", totals->free_bytes, "Room on the coordinator's disk.");
}

static bool is_in(const Wire__NodeView *node, const char *state)
{
    return strcmp(node->state, state) == 0;
}

static void add_states(struct buffer *text, const char *name, const struct deque *nodes,
                       bool counts_slots)
{
    for (size_t k = 0; k < COUNT_OF(NODE_STATES); k++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < nodes->count; i++) {
            const Wire__NodeView *node = deque_at(nodes, i);
            if (is_in(node, NODE_STATES[k]))
                sum += counts_slots ? node->slots : 1;
        }
        add_sample(text, name, LABELS("state", NODE_STATES[k]), sum);
    }
}

/* The role keeps a coordinator apart from a worker of its name. */
static void add_each_node(struct buffer *text, const struct deque *nodes)
{
    struct buffer slots = {0}, running = {0};
    begin(text, "node_info", "Each node that is not lost. The value is always 1.");
    begin(&slots, "node_slots", "Slots of each node that is not lost.");
    begin(&running, "node_running_tasks", "Tasks that each of those nodes runs.");
    for (size_t i = 0; i < nodes->count; i++) {
        const Wire__NodeView *node = deque_at(nodes, i);
        if (is_in(node, "lost"))
            continue;
        const char *role = node->parent[0] ? "worker" : "leader";
        add_sample(text, "node_info",
                   LABELS("node", node->name, "role", role, "state", node->state, "version",
                          node->version),
                   1);
        add_sample(&slots, "node_slots", LABELS("node", node->name, "role", role), node->slots);
        add_sample(&running, "node_running_tasks", LABELS("node", node->name, "role", role),
                   node->running);
    }
    buffer_format(text, "%s%s", slots.data, running.data);
    buffer_free(&running);
    buffer_free(&slots);
}

static bool list_nodes(struct view_source *view_source, struct deque *nodes)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__NODES, 0);
    do {
        Wire__Response *page = view_source_ask(view_source, &request, &(struct error){0});
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_nodes; i++)
            deque_push_back(nodes, proto_copy(page->nodes[i]));
        request.cursor = page->more ? page->cursor : 0;
        proto_free(page);
    } while (request.cursor);
    return true;
}

void metrics_add(struct view_source *view_source, struct buffer *text)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__TOTALS, 0);
    Wire__Response *page = view_source_ask(view_source, &request, &(struct error){0});
    struct deque nodes = {0};
    const bool up = page && page->totals && list_nodes(view_source, &nodes);
    add_single(text, "up", up, "Whether the coordinator has answered.");
    if (up) {
        add_totals(text, page->totals);
        begin(text, "nodes", "Nodes that the pool knows.");
        add_states(text, "nodes", &nodes, false);
        begin(text, "slots", "Slots, by the state of their node.");
        add_states(text, "slots", &nodes, true);
        add_each_node(text, &nodes);
    }
    deque_free(&nodes, proto_free);
    proto_free(page);
}
