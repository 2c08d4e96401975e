/* Keeps a worker's links in a lasting pool: those that it dials, and those that it accepts as a
 * relay. `join` owns one. It gives the node at most one link to each neighbour, and none to a
 * node that it knows to be revoked. */
#pragma once

#include "link/link.h"
#include "node/node.h"

enum { MESH_MAX_DIRECT = 16 }; /* links that a worker dials for a busy channel */

/* All that it points to must last until mesh_free(). Notes go to the node's hooks, and so does the
 * failure when the pool refuses this node. */
struct mesh_options {
    const char *directory; /* which is enrolled */
    const char *listen;    /* HOST:PORT; NULL for a free port where the first link starts */
    const char *advertise; /* HOST or HOST:PORT, or NULL */
    bool deaf;             /* it does not listen */
    void *context;
    /* Where the node listens, before its first Hello. */
    void (*listening)(void *context, const char *address);
    /* A link that it dials is up, or has failed. */
    void (*dialled)(void *context, const struct link *link);
};

/* Needs mesh_close() and mesh_free() even if mesh_start() fails. */
NEVER_NULL struct mesh *mesh_new(struct node *node, const struct mesh_options *options);
bool mesh_start(struct mesh *mesh, struct error *error);
/* After node_finish(). The links deliver what is queued. */
void mesh_close(struct mesh *mesh);
/* After loop_close(). */
void mesh_free(struct mesh *mesh);
