/* A node's neighbours: it vets what they say, and fetches the blobs that a message refers to
 * before the core sees the message. */
#pragma once

#include "link/link.h"
#include "node/node.h"
#include "wire/vet.h"

/* From now on the link's messages go to peers_receive(), until peers_detach(). name is for the
 * log, and replaces the name in a worker's Hello. id is 0 for a client, which then gets one;
 * a link that has the same id as an older one replaces it. Returns the id. */
uint64_t peers_attach(struct node *node, struct link *link, uint64_t id, const char *name,
                      enum vet_sender role);
void peers_receive(struct node *node, struct link *link, const void *bytes, size_t size);
/* for_good: the peer cannot come back, as over SSH. */
void peers_detach(struct node *node, struct link *link, bool for_good);
/* Lost if that peer has no link. */
void peers_send(struct node *node, uint64_t id, Wire__Message *message, bool bulk);
