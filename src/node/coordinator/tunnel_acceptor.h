/* What a coordinator does for those who come through relays: it hands their tunnels to the gateway,
 * names them from the roster, and tells every relay who has been revoked. */
#pragma once

#include "link/gateway.h"
#include "node/node.h"

NEVER_NULL struct tunnel_acceptor *tunnel_acceptor_open(struct node *node, struct gateway *gateway);
/* After node_finish(). */
void tunnel_acceptor_close(struct tunnel_acceptor *tunnel_acceptor);
