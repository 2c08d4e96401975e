/* Lets a program that has no login and no network, such as a confined task, be a member of one team
 * (api/team/team.h). The local socket makes one for each client that speaks of a room. It dials the
 * coordinator as that program would have, and passes on nothing but what is said in that room. It
 * also keeps the program's direct links, which outlast the coordinator's absence.
 *
 * The program must not choose where its node connects. So a proxy that listens stamps its address
 * with a key that the coordinator has for the room and gives to no user, and a proxy dials only an
 * address that bears that stamp. Members that are not confined have none, and dial the proxy. */
#pragma once

#include "link/link.h"
#include "node/node.h"

struct room_proxy;

/* For a coordinator's own_address: where other machines reach one that has that --listen, which
 * may be NULL. A worker takes the address by which it reaches the coordinator. */
struct address room_proxy_own_address(uv_loop_t *loop, const char *listen);
/* NULL, with the client's link closing, if the first word is no OPEN or it cannot dial. spare_links
 * is as in direct_links.h. */
struct room_proxy *room_proxy_open(const struct node_parts *parts, struct link *client,
                                   const Wire__Room *first, size_t *spare_links);
void room_proxy_pass(struct room_proxy *proxy, const Wire__Room *word);
/* Once the client's link has closed. Takes NULL. */
void room_proxy_close(struct room_proxy *proxy);
