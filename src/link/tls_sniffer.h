/* Holds a relay's new connections until the first TLS record of each shows whom it wants. A
 * neighbour names TLS_SNIFFER_PROTOCOL there, and any other is for the coordinator. The relay's
 * gateway owns one. It only peeks, so the whole connection can still be tunnelled. */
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
    struct deque connections;
    const char *protocol; /* that neighbours name, if not TLS_SNIFFER_PROTOCOL */
};

/* Takes the descriptor, and closes it if the record takes LINK_SILENT_TICKS. */
void tls_sniffer_add(struct tls_sniffer *tls_sniffer, int fd, const char *address);
void tls_sniffer_close(struct tls_sniffer *tls_sniffer);
