/* `muster nodes` lists a pool's members, as a tree or as JSON. */
#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/node_query.h"
#include "client/output/json.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "view/outline.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { NAME_COLUMNS = 16, STATE_COLUMNS = 13, VERSION_COLUMNS = 9, SHOWN_BYTES = 300 };

static const struct flags_help help = {
    .synopsis = "muster nodes [--probe ALGORITHM] [--json]",
    .description = "Draws the pool's members as the tree that links them, with their states, "
                   "versions and hardware.",
    .epilogue = "Example, which counts the slots that are ready:\n"
                "  muster nodes --json | jq 'map(select(.state == \"ready\").slots) | add'"};

static json_t *resources_of(const Wire__NodeView *node)
{
    json_t *resources = json_object();
    for (size_t i = 0; i < node->n_resources; i++) {
        const Wire__Amount *have = node->resources[i];
        json_object_set_new_nocheck(resources, have->name,
                                    strcmp(have->name, AMOUNT_CPUS) == 0
                                        ? json_real(amount_as_typed(have->name, have->amount))
                                        : json_integer((json_int_t)have->amount));
    }
    return resources;
}

static json_t *as_json(const Wire__NodeView *node)
{
    const bool is_root = !node->parent[0];
    return json_pack("{so so so sb sI sI so si sI so so so so ss}", "name",
                     json_of_bytes(node->name), "state", json_of_bytes(node->state), "reason",
                     json_of_bytes(node->reason), "linked", node->linked, "slots",
                     (json_int_t)node->slots, "running", (json_int_t)node->running, "parent",
                     is_root ? json_null() : json_of_bytes(node->parent), "depth", (int)node->depth,
                     "bytes_sent", (json_int_t)node->bytes_sent, "address",
                     node->address[0] ? json_of_bytes(node->address) : json_null(), "architecture",
                     json_of_bytes(node->architecture), "resources", resources_of(node), "version",
                     node->version[0] ? json_of_bytes(node->version) : json_null(), "role",
                     is_root         ? "leader"
                     : node->standby ? "standby"
                                     : "worker");
}

struct node_table {
    struct buffer *text;
    size_t name_columns;
};

static void add_row(void *context, const Wire__NodeView *node, const char *branches)
{
    const struct node_table *table = context;
    struct buffer *text = table->text;
    buffer_add_text(text, branches);
    node_query_add_cell(text, node->name, table->name_columns - strlen(branches));
    node_query_add_cell(text, node->state, STATE_COLUMNS);
    buffer_format(text, "%5" PRIu32 " %8" PRIu64 "  ", node->slots, node->running);
    node_query_add_cell(text, node->version[0] ? node->version : "-", VERSION_COLUMNS);
    text_add_printable(text, node->architecture, SHOWN_BYTES);
    for (size_t i = 0; i < node->n_resources; i++) {
        const Wire__Amount *have = node->resources[i];
        buffer_add_byte(text, ' ');
        text_add_printable(text, have->name, SHOWN_BYTES);
        buffer_format(text, "=%.15g%s", amount_as_typed(have->name, have->amount),
                      amount_unit(have->name));
    }
    if (node->standby)
        buffer_add_text(text,
                        node->architecture[0] ? "; standby coordinator" : "standby coordinator");
    if (!node->linked && strcmp(node->state, "lost") != 0)
        buffer_add_text(text, "; out of touch");
    if (node->reason[0])
        buffer_add_text(text, "; ");
    text_add_printable(text, node->reason, SHOWN_BYTES);
    buffer_add_byte(text, '\n');
}

static bool add_views(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_nodes; i++)
        deque_push_back(context, proto_copy(page->nodes[i]));
    return true;
}

static void measure_row(void *context, const Wire__NodeView *node, const char *branches)
{
    struct node_table *table = context;
    table->name_columns = MAX(table->name_columns, strlen(branches) + strlen(node->name) + 2);
}

static void add_table(const struct deque *views, struct buffer *text)
{
    struct node_table table = {text, NAME_COLUMNS};
    outline_walk(views, measure_row, &table);
    buffer_format(text, "%-*s%-*s%5s %8s  %-*s%s\n", (int)table.name_columns, "NODE", STATE_COLUMNS,
                  "STATE", "SLOTS", "RUNNING", VERSION_COLUMNS, "VERSION", "HARDWARE");
    outline_walk(views, add_row, &table);
}

static void add_array(const struct deque *views, struct buffer *text)
{
    json_t *list = json_array();
    for (size_t i = 0; i < views->count; i++)
        json_array_append_new(list, as_json(deque_at(views, i)));
    json_add_line(list, text);
}

int command_nodes(size_t count, char *const *argv)
{
    bool json = false;
    const char *probe = NULL;
    struct flags flags = {"nodes", .help = &help,
                          .list = (const struct flag[]){
                              {"--json", NULL, "print JSON", .given = &json},
                              {"--probe", "ALGORITHM",
                               "run one over the pool's links, and print its tree, messages and "
                               "time: flood, convergecast, echo, dijkstra, bellman-ford, "
                               "the synchronizers alpha, beta, gamma and covers, or the elections "
                               "min-id, extinction and merge",
                               .value = &probe},
                              {0},
                          }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    if (probe)
        return node_query_probe(probe, json);
    struct error error;
    struct buffer text = {0};
    struct deque views = {0};
    const bool listed = session_browse_once(WIRE__REQUEST__KIND__NODES, add_views, &views, &error);
    (json ? add_array : add_table)(&views, &text);
    deque_free(&views, proto_free);
    const int status = listed ? console_print(&text) : console_fail(&error);
    buffer_free(&text);
    return status;
}
