/* Serves a lasting node's Unix socket, by which the programs of its machine reach its core, even
 * while the coordinator is away. The node owns one. Each program is a client with an id of its
 * own: its messages come as EVENT_MESSAGE from that id, outbox_answer() reaches it, and its end
 * is EVENT_CLIENT_GONE. What it says in a room goes to room_proxy.h instead. */
#pragma once

#include "link/link.h"
#include "node/node.h"

/* The directory is made, and is private. */
struct local_socket *local_socket_open(struct node *node, const char *directory,
                                       struct error *error);
/* False if that is none of its clients. */
bool local_socket_send(const struct local_socket *local_socket, uint64_t client,
                       const Wire__Message *message);
/* Both take NULL. The core hears of no more clients. The second comes after the loop's end. */
void local_socket_close(struct local_socket *local_socket);
void local_socket_free(struct local_socket *local_socket);
