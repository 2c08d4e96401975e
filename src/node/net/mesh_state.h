/* Holds the mesh's state. It is shared by mesh.c, which keeps one link to each neighbour, and
 * mesh_dial.c, which dials. */
#pragma once

#include "link/gateway.h"
#include "node/net/file_links.h"
#include "node/net/mesh.h"
#include "node/net/tunnel.h"

struct mesh {
    struct node *node;
    struct mesh_options options;
    struct gateway *gateway; /* NULL if it does not listen */
    struct tunnels tunnels;
    struct file_links *file_links;
    struct map links;   /* by neighbour */
    struct map revoked; /* a set, as is kept */
    struct map kept;    /* these two are as in a wire.Revoked */
    uint64_t forgotten_before;
    struct deque targets;
    bool has_vias;
    bool addressed; /* the node has been told where it listens */
    bool closed;
    uint64_t noted_path;
    uv_timer_t note_timer;
    uv_timer_t idle_timer; /* runs while there are direct links */
};

void mesh_note(const struct mesh *mesh, const char *format, ...) PRINTF_LIKE(2);
/* False if the link is not wanted, and has been closed. */
bool mesh_attach(struct mesh *mesh, struct link *link);
void mesh_receive(struct mesh *mesh, struct link *link, const void *bytes, size_t size);
void mesh_detach(struct mesh *mesh, struct link *link);
uint64_t mesh_id_of(const struct link *link);

bool mesh_dial_start(struct mesh *mesh, struct error *error);
void mesh_dial_direct(struct mesh *mesh, uint64_t id, const char *address);
/* The node has no link to that neighbour any more. */
void mesh_dial_resume(struct mesh *mesh, uint64_t id);
void mesh_dial_close(struct mesh *mesh);
