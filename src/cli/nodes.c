/* muster nodes */
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/session.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <string.h>

enum { NAME_COLUMNS = 16, STATE_COLUMNS = 13, SHOWN_BYTES = 300 };

static const char usage[] =
    "Usage: muster nodes [--json]\n"
    "\n"
    "Lists the pool's members, with their states and hardware.\n"
    "\n"
    "  --json   print JSON\n"
    "\n"
    "Example, which counts the slots that are ready:\n"
    "  muster nodes --json | jq 'map(select(.state == \"ready\").slots) | add'\n";

static json_t *resources_of(const Wire__NodeView *node)
{
    json_t *resources = json_object();
    for (size_t i = 0; i < node->n_resources; i++) {
        const Wire__Amount *have = node->resources[i];
        json_object_set_new(resources, have->name,
                            strcmp(have->name, AMOUNT_CPUS) == 0
                                ? json_real(amount_as_typed(have->name, have->amount))
                                : json_integer((json_int_t)have->amount));
    }
    return resources;
}

static json_t *as_json(const Wire__NodeView *node)
{
    const bool is_root = !node->parent[0];
    return json_pack("{so so so sb sI sI so si sI so so}", "name", json_of_bytes(node->name),
                     "state", json_of_bytes(node->state), "reason", json_of_bytes(node->reason),
                     "linked", node->linked, "slots", (json_int_t)node->slots, "running",
                     (json_int_t)node->running, "parent",
                     is_root ? json_null() : json_of_bytes(node->parent), "depth", (int)node->depth,
                     "bytes_sent", (json_int_t)node->bytes_sent, "architecture",
                     json_of_bytes(node->architecture), "resources", resources_of(node));
}

static bool add_objects(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_nodes; i++)
        json_array_append_new(context, as_json(page->nodes[i]));
    return true;
}

static void add_cell(struct buffer *text, const char *value, size_t columns)
{
    const size_t end = text->size + columns;
    text_add_printable(text, value, SHOWN_BYTES);
    do
        buffer_add_byte(text, ' ');
    while (text->size < end);
}

static void add_row(const Wire__NodeView *node, struct buffer *text)
{
    add_cell(text, node->name, NAME_COLUMNS);
    add_cell(text, node->state, STATE_COLUMNS);
    buffer_format(text, "%5" PRIu32 " %8" PRIu64 "  ", node->slots, node->running);
    text_add_printable(text, node->architecture, SHOWN_BYTES);
    for (size_t i = 0; i < node->n_resources; i++) {
        const Wire__Amount *have = node->resources[i];
        buffer_add_byte(text, ' ');
        text_add_printable(text, have->name, SHOWN_BYTES);
        buffer_format(text, "=%.15g%s", amount_as_typed(have->name, have->amount),
                      amount_unit(have->name));
    }
    if (!node->linked && strcmp(node->state, "lost") != 0)
        buffer_add_text(text, "; out of touch");
    if (node->reason[0])
        buffer_add_text(text, "; ");
    text_add_printable(text, node->reason, SHOWN_BYTES);
    buffer_add_byte(text, '\n');
}

static bool add_rows(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    struct buffer *text = context;
    if (text->size == 0)
        buffer_format(text, "%-*s%-*s%5s %8s  %s\n", NAME_COLUMNS, "NODE", STATE_COLUMNS, "STATE",
                      "SLOTS", "RUNNING", "HARDWARE");
    for (size_t i = 0; i < page->n_nodes; i++)
        add_row(page->nodes[i], text);
    return true;
}

int command_nodes(size_t count, char *const *argv)
{
    bool json = false;
    struct flags flags = {"nodes", usage,
                          .list = (const struct flag[]){{"--json", .given = &json}, {0}}};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct error error;
    struct buffer text = {0};
    json_t *list = json_array();
    const bool listed =
        json ? session_browse_once(WIRE__REQUEST__KIND__NODES, add_objects, list, &error)
             : session_browse_once(WIRE__REQUEST__KIND__NODES, add_rows, &text, &error);
    if (json)
        json_add_line(json_incref(list), &text);
    json_decref(list);
    const int status = listed ? command_print(&text) : command_fail(&error);
    buffer_free(&text);
    return status;
}
