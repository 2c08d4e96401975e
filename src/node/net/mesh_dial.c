#include "node/net/mesh_state.h"

#include "core/overlay/overlay.h"
#include "link/uplink.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINES =
        1024, /* with the direct ones that failed, which are remembered so as not to try again */
    IDLE_MS = 30000,
};

/* A wish for a link. */
struct line {
    struct mesh *mesh;
    char *address;         /* NULL for the coordinator's */
    struct uplink *uplink; /* NULL while another link leads there, or once it is hopeless */
    struct link *link;
    uint64_t id; /* of whoever answered last */
    bool direct;
    bool hopeless;
    bool used; /* since the last look for idle links */
};

static void hang_up(struct line *line)
{
    uplink_close(line->uplink);
    line->uplink = NULL;
}

static void line_free(void *pointer)
{
    struct line *line = pointer;
    hang_up(line);
    free(line->address);
    free(line);
}

static void on_up(void *user, struct link *link)
{
    struct line *line = user;
    const struct mesh_options *options = &line->mesh->options;
    line->link = link;
    line->id = mesh_id_of(link);
    if (mesh_attach(line->mesh, link) && !line->direct)
        options->dialled(options->context, link);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct line *line = user;
    line->used = true;
    mesh_receive(line->mesh, line->link, bytes, size);
}

static void on_refused(void *user, const char *why)
{
    struct line *line = user;
    const struct mesh *mesh = line->mesh;
    line->hopeless = true;
    hang_up(line);
    if (line->direct)
        return;
    for (size_t i = 0; i < mesh->lines.count; i++) {
        const struct line *other = deque_at(&mesh->lines, i);
        if (!other->hopeless && !other->direct) {
            mesh_note(mesh, "giving up on %s: %s", line->address, why);
            return;
        }
    }
    const struct node_hooks *hooks = &node_parts(mesh->node)->hooks;
    hooks->failed(hooks->context, why);
}

static void on_down(void *user, const char *why)
{
    struct line *line = user;
    struct mesh *mesh = line->mesh;
    struct link *link = line->link;
    line->link = NULL;
    const bool shunned =
        link && map_get(&mesh->links, line->id) != link && map_get(&mesh->revoked, line->id);
    if (link)
        mesh_detach(mesh, link);
    if (line->direct && link) {
        deque_remove(&mesh->lines, line);
        line_free(line);
    } else if (line->direct) {
        on_refused(line, why);
    } else if (line->id == node_parts(mesh->node)->id) {
        on_refused(line, "--via names this node itself");
    } else if (link && map_get(&mesh->links, line->id)) {
        hang_up(line);
    } else if (!shunned) { /* a new member may come to have a revoked one's address */
        mesh_note(mesh, "no link to %s (%s); trying again",
                  line->address ? line->address : "the coordinator", why);
        mesh->options.dialled(mesh->options.context, NULL);
    }
}

static bool dial(struct line *line, struct error *error)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    uv_loop_t *loop = node_parts(line->mesh->node)->loop;
    const char *directory = line->mesh->options.directory;
    line->uplink = line->address
                       ? uplink_open_neighbour(loop, directory, line->address, &hooks, line, error)
                       : uplink_open(loop, UPLINK_TLS, directory, &hooks, line, error);
    return line->uplink;
}

static struct line *add_line(struct mesh *mesh, const char *address)
{
    struct line *line = alloc_zeroed(1, sizeof *line);
    *line = (struct line){.mesh = mesh, .address = address ? alloc_string(address) : NULL};
    deque_push_back(&mesh->lines, line);
    return line;
}

bool mesh_dial_start(struct mesh *mesh, struct error *error)
{
    struct words vias = {0};
    bool started = uplink_read_vias(mesh->options.directory, &vias, error);
    mesh->has_vias = vias.count;
    for (size_t i = 0; started && i < vias.count; i++)
        started = dial(add_line(mesh, vias.items[i]), error);
    words_free(&vias);
    return started && (mesh->has_vias || dial(add_line(mesh, NULL), error));
}

/* That makes room for others, and spares an idle pool their heartbeats. While the coordinator is
 * away, they may be all that holds the pool together. */
static void close_idle_links(uv_timer_t *timer)
{
    const struct mesh *mesh = timer->data;
    const struct overlay *overlay = core_overlay(node_core(mesh->node));
    bool any = false;
    for (size_t i = mesh->lines.count; i-- > 0;) {
        struct line *line = deque_at(&mesh->lines, i);
        const bool idle = !line->used && overlay->root == COORDINATOR_NODE &&
                          line->id != overlay->parent && !overlay_is_child(overlay, line->id);
        any = any || (line->direct && line->uplink);
        line->used = false;
        if (line->direct && line->link && idle)
            link_finish(line->link, "it is idle");
    }
    if (!any)
        uv_timer_stop(timer);
}

/* The oldest goes, which is likely to be of a worker that has left since. */
static void forget_a_failure(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->lines.count; i++) {
        struct line *line = deque_at(&mesh->lines, i);
        if (line->direct && line->hopeless) {
            deque_remove(&mesh->lines, line);
            line_free(line);
            return;
        }
    }
}

bool mesh_dial_direct(struct mesh *mesh, uint64_t id, const char *address)
{
    size_t dialling = 0;
    for (size_t i = 0; i < mesh->lines.count; i++) {
        const struct line *line = deque_at(&mesh->lines, i);
        if (line->direct && line->id == id && strcmp(line->address, address) == 0)
            return !line->hopeless;
        dialling += line->direct && line->uplink;
    }
    if (mesh->has_vias || dialling >= MESH_MAX_DIRECT)
        return false;
    if (mesh->lines.count >= MAX_LINES)
        forget_a_failure(mesh);
    struct line *line = add_line(mesh, address);
    line->direct = true;
    line->id = id;
    struct error error;
    line->hopeless = !dial(line, &error);
    if (!uv_is_active((uv_handle_t *)&mesh->idle_timer))
        uv_timer_start(&mesh->idle_timer, close_idle_links, IDLE_MS, IDLE_MS);
    return !line->hopeless;
}

void mesh_dial_resume(struct mesh *mesh, uint64_t id)
{
    for (size_t i = 0; i < mesh->lines.count; i++) {
        struct line *line = deque_at(&mesh->lines, i);
        struct error error;
        if (line->id == id && !line->uplink && !line->hopeless && !dial(line, &error))
            on_refused(line, error.text);
    }
}

void mesh_dial_close(struct mesh *mesh)
{
    deque_free(&mesh->lines, line_free);
}
