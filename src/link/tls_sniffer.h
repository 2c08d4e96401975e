/* Where a relay's new connections wait until their first TLS record shows whom they want: a
 * neighbour names PORCH_PROTOCOL in it. Nothing is consumed, so the rest can be tunnelled whole. */
#pragma once

#include "base/deque.h"
#include "link/link.h"

#define PORCH_PROTOCOL "muster-neighbour"

struct porch {
    uv_loop_t *loop;
    size_t capacity; /* one too many pushes out the oldest */
    void *user;
    /* Takes the descriptor. */
    void (*sorted)(void *user, int fd, const char *address, bool is_neighbour);
    struct deque callers;
};

/* Takes the descriptor, and closes it if the record takes LINK_SILENT_TICKS. */
void porch_add(struct porch *porch, int fd, const char *address);
void porch_close(struct porch *porch);
