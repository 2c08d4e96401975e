/* Decides which links a worker dials: the one to the coordinator or those of --via, and direct
 * links to busy peers, which it closes again when they are idle. */
#include "node/net/mesh_state.h"

#include "core/overlay/overlay.h"
#include "link/uplink.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TARGETS =
        1024, /* with the direct ones that failed, which are remembered so as not to try again */
    IDLE_MS = 30000,
};

/* A peer that this node wants a link to. */
struct target {
    struct mesh *mesh;
    char *address;         /* NULL for the coordinator's */
    struct uplink *uplink; /* NULL while another link leads there, or once it is hopeless */
    struct link *link;
    uint64_t id; /* of whoever answered last */
    bool direct;
    bool hopeless;
    bool used; /* since the last look for idle links */
};

static void hang_up(struct target *target)
{
    uplink_close(target->uplink);
    target->uplink = NULL;
}

static void target_free(void *pointer)
{
    struct target *target = pointer;
    hang_up(target);
    free(target->address);
    free(target);
}

static void on_up(void *user, struct link *link)
{
    struct target *target = user;
    const struct mesh_options *options = &target->mesh->options;
    target->link = link;
    target->id = mesh_id_of(link);
    if (mesh_attach(target->mesh, link) && !target->direct)
        options->dialled(options->context, link);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct target *target = user;
    target->used = true;
    mesh_receive(target->mesh, target->link, bytes, size);
}

static void on_refused(void *user, const char *why)
{
    struct target *target = user;
    const struct mesh *mesh = target->mesh;
    target->hopeless = true;
    hang_up(target);
    if (target->direct)
        return;
    for (size_t i = 0; i < mesh->targets.count; i++) {
        const struct target *other = deque_at(&mesh->targets, i);
        if (!other->hopeless && !other->direct) {
            mesh_note(mesh, "giving up on %s: %s", target->address, why);
            return;
        }
    }
    const struct node_hooks *hooks = &node_parts(mesh->node)->hooks;
    hooks->failed(hooks->context, why);
}

static void on_down(void *user, const char *why)
{
    struct target *target = user;
    struct mesh *mesh = target->mesh;
    struct link *link = target->link;
    target->link = NULL;
    const bool revoked =
        link && map_get(&mesh->links, target->id) != link && map_get(&mesh->revoked, target->id);
    if (link)
        mesh_detach(mesh, link);
    if (target->direct && link) {
        deque_remove(&mesh->targets, target);
        target_free(target);
    } else if (target->direct) {
        on_refused(target, why);
    } else if (target->id == node_parts(mesh->node)->id) {
        on_refused(target, "--via names this node itself");
    } else if (link && map_get(&mesh->links, target->id)) {
        hang_up(target);
    } else if (!revoked) { /* a new member may come to have a revoked one's address */
        mesh_note(mesh, "no link to %s (%s); trying again",
                  target->address ? target->address : "the coordinator", why);
        mesh->options.dialled(mesh->options.context, NULL);
    }
}

static bool dial(struct target *target, struct error *error)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    uv_loop_t *loop = node_parts(target->mesh->node)->loop;
    const char *directory = target->mesh->options.directory;
    target->uplink =
        target->address
            ? uplink_open_neighbour(loop, directory, target->address, &hooks, target, error)
            : uplink_open(loop, UPLINK_TLS, directory, &hooks, target, error);
    return target->uplink;
}

static struct target *add_target(struct mesh *mesh, const char *address)
{
    struct target *target = alloc_zeroed(1, sizeof *target);
    *target = (struct target){.mesh = mesh, .address = address ? alloc_string(address) : NULL};
    deque_push_back(&mesh->targets, target);
    return target;
}

bool mesh_dial_start(struct mesh *mesh, struct error *error)
{
    struct words vias = {0};
    bool started = uplink_read_vias(mesh->options.directory, &vias, error);
    mesh->has_vias = vias.count;
    for (size_t i = 0; started && i < vias.count; i++)
        started = dial(add_target(mesh, vias.items[i]), error);
    words_free(&vias);
    return started && (mesh->has_vias || dial(add_target(mesh, NULL), error));
}

/* That makes room for others, and spares an idle pool their heartbeats. While the coordinator is
 * away, they may be all that holds the pool together. */
static void close_idle_links(uv_timer_t *timer)
{
    const struct mesh *mesh = timer->data;
    const struct overlay *overlay = core_overlay(node_core(mesh->node));
    bool any = false;
    for (size_t i = mesh->targets.count; i-- > 0;) {
        struct target *target = deque_at(&mesh->targets, i);
        const bool idle = !target->used && overlay->root == COORDINATOR_NODE &&
                          target->id != overlay->parent && !overlay_is_child(overlay, target->id);
        any = any || (target->direct && target->uplink);
        target->used = false;
        if (target->direct && target->link && idle)
            link_finish(target->link, "it is idle");
    }
    if (!any)
        uv_timer_stop(timer);
}

/* The oldest goes, which is likely to be of a worker that has left since. */
static void forget_a_failure(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->targets.count; i++) {
        struct target *target = deque_at(&mesh->targets, i);
        if (target->direct && target->hopeless) {
            deque_remove(&mesh->targets, target);
            target_free(target);
            return;
        }
    }
}

void mesh_dial_direct(struct mesh *mesh, uint64_t id, const char *address)
{
    size_t dialling = 0;
    for (size_t i = 0; i < mesh->targets.count; i++) {
        const struct target *target = deque_at(&mesh->targets, i);
        if (target->direct && target->id == id && strcmp(target->address, address) == 0)
            return;
        dialling += target->direct && target->uplink;
    }
    if (mesh->has_vias || dialling >= MESH_MAX_DIRECT)
        return;
    if (mesh->targets.count >= MAX_TARGETS)
        forget_a_failure(mesh);
    struct target *target = add_target(mesh, address);
    target->direct = true;
    target->id = id;
    struct error error;
    target->hopeless = !dial(target, &error);
    if (!uv_is_active((uv_handle_t *)&mesh->idle_timer))
        uv_timer_start(&mesh->idle_timer, close_idle_links, IDLE_MS, IDLE_MS);
}

void mesh_dial_resume(struct mesh *mesh, uint64_t id)
{
    for (size_t i = 0; i < mesh->targets.count; i++) {
        struct target *target = deque_at(&mesh->targets, i);
        struct error error;
        if (target->id == id && !target->uplink && !target->hopeless && !dial(target, &error))
            on_refused(target, error.text);
    }
}

void mesh_dial_close(struct mesh *mesh)
{
    deque_free(&mesh->targets, target_free);
}
