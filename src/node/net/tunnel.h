/* Carries a client's connection from the relay that took it to the coordinator's gateway. A relay's
 * mesh owns one end, and the coordinator's tunnel acceptor the other. TLS runs from end to end
 * inside, so a relay sees no token, and cannot speak in a user's name. */
#pragma once

#include "node/net/peers.h"

enum { TUNNEL_MAX_OPEN = 256 }; /* at one relay; one more is hung up on */

struct tunnels {
    struct node *node;
    struct map open; /* by id */
};

/* At a relay: takes a client's socket, which waits a while if the coordinator is out of reach. */
void tunnel_offer(struct tunnels *tunnels, int fd, const char *address);
/* At the coordinator, a message may open a tunnel. Returns its other end, or -1. */
int tunnel_receive(struct tunnels *tunnels, const Wire__Message *message);
/* A tunnel ends with the circuit that it runs on. A peer of 0 stands for all. */
void tunnel_route(struct tunnels *tunnels, uint64_t peer, bool up);
void tunnel_close_all(struct tunnels *tunnels);
