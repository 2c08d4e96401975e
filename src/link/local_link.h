/* A link between a node and a program on its machine, over the node's Unix socket. It bears
 * silence, since a process that is stopped has not gone. */
#pragma once

#include "link/link.h"

/* The node's end, for a connection that it has accepted and given that id. */
struct link *local_link_open(uv_loop_t *loop, int fd, uint64_t id, const struct link_hooks *hooks,
                             void *user, struct error *error);
/* The program's end. NULL if no node listens in that directory. */
struct link *local_link_dial(uv_loop_t *loop, const char *directory, const struct link_hooks *hooks,
                             void *user, struct error *error);
