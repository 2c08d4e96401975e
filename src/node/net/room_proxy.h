/* Lets a program that has no login, such as a confined task, take part in a room (wire/room.proto).
 * The local socket makes one for each client that speaks of a room. It dials the coordinator as
 * that program would have, and passes on nothing but what is said in rooms. If the coordinator's
 * link is lost, it closes the client's, so that the client knows that it has left the room. */
#pragma once

#include "link/link.h"
#include "node/node.h"

struct room_proxy;

/* It takes no more from the client until it has passed on this first word. NULL, with the client's
 * link closing, if it cannot dial. */
struct room_proxy *room_proxy_open(const struct node_parts *parts, struct link *client,
                                   const Wire__Room *first);
void room_proxy_pass(const struct room_proxy *proxy, const Wire__Room *word);
/* Once the client's link has closed. Takes NULL. */
void room_proxy_close(struct room_proxy *proxy);
