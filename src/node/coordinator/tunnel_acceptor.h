/* Serves those who reach the coordinator through relays. `serve` owns one. It hands their
 * tunnels to the gateway, and gives them the names under which they enrolled. When a revocation
 * is durable, it tells every relay, and dismisses the node. */
#pragma once

#include "link/gateway.h"
#include "node/node.h"

NEVER_NULL struct tunnel_acceptor *tunnel_acceptor_open(struct node *node, struct gateway *gateway);
/* After node_finish(). */
void tunnel_acceptor_close(struct tunnel_acceptor *tunnel_acceptor);
