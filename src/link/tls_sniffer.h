/* Where a relay's new connections wait until their first TLS record shows whom they want: a
 * neighbour names TLS_SNIFFER_PROTOCOL in it. Nothing is consumed, so the rest can be tunnelled
 * whole. */
#pragma once

#include "base/deque.h"
#include "link/link.h"

#define TLS_SNIFFER_PROTOCOL "muster-neighbour"

struct tls_sniffer {
    uv_loop_t *loop;
    size_t capacity; /* one too many pushes out the oldest */
    void *user;
    /* Takes the descriptor. */
    void (*sorted)(void *user, int fd, const char *address, bool is_neighbour);
    struct deque callers;
};

/* Takes the descriptor, and closes it if the record takes LINK_SILENT_TICKS. */
void tls_sniffer_add(struct tls_sniffer *tls_sniffer, int fd, const char *address);
void tls_sniffer_close(struct tls_sniffer *tls_sniffer);
