/* Answers what users ask of a pool's coordinator. It reads the ledger by a connection of its own,
 * so it sees only what is durable. */
#pragma once

#include "link/gateway.h"
#include "node/node.h"

struct desk;

/* After node_start(). It begins by sweeping the store. */
struct desk *desk_open(struct node *node, struct gateway *gateway, const char *ledger_path,
                       struct error *error);
/* The node's hooks of the same names. */
void desk_request(struct desk *desk, uint64_t peer, enum vet_sender role,
                  const Wire__Request *request);
void desk_committed(struct desk *desk);
void desk_peer_gone(struct desk *desk, uint64_t peer);
/* Before node_finish(). */
void desk_stop(struct desk *desk);
/* After loop_close(). */
void desk_free(struct desk *desk);
