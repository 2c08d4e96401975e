/* The query server answers the requests of a pool's clients. Each answer carries its request's
 * id. A request that has no answer yet, such as a watch, is parked and looked at again after
 * each commit, and a peer may have many parked. The server reads the ledger by a connection of
 * its own, so it reports only what is durable. */
#pragma once

#include "link/gateway.h"
#include "node/node.h"

struct query_server;

/* After node_start(). It begins by sweeping the store. */
struct query_server *query_server_open(struct node *node, struct gateway *gateway,
                                       const char *ledger_path, struct error *error);
/* Its connection, which others may read by between its calls. */
struct sql *query_server_ledger(struct query_server *query_server);
/* The node's hooks of the same names. */
void query_server_request(struct query_server *query_server, uint64_t peer,
                          const Wire__Request *request);
void query_server_committed(struct query_server *query_server);
void query_server_peeked(struct query_server *query_server, const Wire__Peek *answer);
void query_server_peer_gone(struct query_server *query_server, uint64_t peer);
/* Before node_finish(). */
void query_server_stop(struct query_server *query_server);
/* After loop_close(). */
void query_server_free(struct query_server *query_server);
