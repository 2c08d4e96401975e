#include "node/coordinator/node_list.h"

#include "core/inspect.h"
#include "core/overlay/overlay.h"
#include "ledger/browse/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <string.h>

/* One that has not been seen since the coordinator started hangs from the root. */
static void place(const struct node *node, uint64_t id, Wire__NodeView *view)
{
    if (id == COORDINATOR_NODE) {
        view->bytes_sent = peers_bytes_sent(node_peers(node));
        return;
    }
    const struct route *route = map_get(&core_overlay(node_core(node))->routes, id);
    const char *parent = route ? inspect_name(node_core(node), route->place.parent) : NULL;
    view->parent = proto_borrow(parent ? parent : node_parts(node)->name);
    view->depth = parent ? route->place.depth : 1;
    view->bytes_sent = route ? route->place.bytes_sent : 0;
}

static Wire__NodeView *view_of(const struct node *node, const struct inspect_member *member)
{
    const Wire__Hello *hello = member->hello;
    Wire__NodeView view = WIRE__NODE_VIEW__INIT;
    view.name = hello->name;
    view.state = proto_borrow(member->state);
    view.reason = proto_borrow(member->reason);
    view.linked = member->linked;
    place(node, member->node, &view);
    view.address = member->node == COORDINATOR_NODE ? view.address : hello->address;
    view.account = hello->account;
    view.slots = hello->slots;
    view.running = member->running;
    view.version = hello->version;
    view.architecture = hello->architecture;
    view.resources = hello->resources;
    view.n_resources = hello->n_resources;
    return proto_copy(&view);
}

/* The leader's slots may be a worker of its name, and then the two have one line. False for that
 * worker. */
static bool merge_own_worker(const struct node *node, struct inspect_member *member)
{
    if (!node_parts(node)->replicator || !node_parts(node)->replicator->commit ||
        strcmp(member->hello->name, node_parts(node)->name) != 0)
        return true;
    if (member->node != COORDINATOR_NODE)
        return false;
    struct inspect_member other;
    for (size_t i = 0; inspect_member(node_core(node), i, &other); i++) {
        if (other.node != COORDINATOR_NODE && strcmp(other.state, "lost") != 0 &&
            strcmp(other.hello->name, member->hello->name) == 0) {
            *member = other;
            member->node = COORDINATOR_NODE;
        }
    }
    return true;
}

void node_list_add_page(const struct node *node, const Wire__Request *request, Wire__Response *page)
{
    uint64_t cursor = request->cursor;
    page->nodes = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__NodeView *));
    struct inspect_member member;
    for (size_t bytes = 0; !page->more && inspect_member(node_core(node), cursor, &member);) {
        page->cursor = ++cursor;
        if (!merge_own_worker(node, &member))
            continue;
        /* That reason may quote a task of anybody's. */
        if (request->own_only && strcmp(member.state, "quarantined") == 0)
            member.reason = "from one job, whose owner `muster why` tells the cause";
        Wire__NodeView *view = page->nodes[page->n_nodes++] = view_of(node, &member);
        bytes += wire__node_view__get_packed_size(view);
        page->more = page->n_nodes == BROWSE_PAGE_ROWS || bytes >= BROWSE_PAGE_BYTES;
    }
    const struct node_hooks *hooks = &node_parts(node)->hooks;
    if (hooks->list_coordinators)
        hooks->list_coordinators(hooks->context, page);
}

uint64_t node_list_slots(const struct node *node)
{
    uint64_t slots = 0;
    struct inspect_member member;
    for (size_t i = 0; inspect_member(node_core(node), i, &member); i++)
        if (strcmp(member.state, "lost") != 0)
            slots += member.hello->slots;
    return slots;
}
