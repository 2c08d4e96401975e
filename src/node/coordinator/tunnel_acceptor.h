/* Serves those who reach the coordinator through relays. `serve` owns one. It hands their
 * tunnels to the gateway, and gives them the names under which they enrolled. When a revocation
 * is durable, it tells every relay, and dismisses the node. */
#pragma once

#include "link/gateway.h"
#include "node/node.h"

NEVER_NULL struct tunnel_acceptor *tunnel_acceptor_open(struct node *node, struct gateway *gateway);
/* The node's hook of that name. */
void tunnel_acceptor_committed(struct tunnel_acceptor *tunnel_acceptor);
/* Tells every relay anew whom to refuse, after the gateway has forgotten nodes. */
void tunnel_acceptor_tell_refused(struct tunnel_acceptor *tunnel_acceptor);
/* After node_finish(). */
void tunnel_acceptor_close(struct tunnel_acceptor *tunnel_acceptor);
