/* A node's neighbours: it vets what they say, and fetches the blobs that a message refers to
 * before the core sees the message. */
#pragma once

#include "link/link.h"
#include "node/node.h"

struct peers *peers_new(struct node *node);
/* From now on the link's messages go to peers_receive(), until peers_detach().
 * A peer is a client, with an id of its own, until it says Hello. It then becomes the worker
 * member_id, under this name, in place of any older link of that worker. With a member_id of 0
 * it cannot. */
void peers_attach(struct peers *peers, struct link *link, uint64_t member_id, const char *name,
                  enum vet_sender role);
void peers_receive(struct peers *peers, struct link *link, const void *bytes, size_t size);
/* for_good: the peer cannot come back, as over SSH. The link may be unknown. */
void peers_detach(struct peers *peers, struct link *link, bool for_good);
/* Lost if that peer has no link. */
void peers_send(struct peers *peers, uint64_t id, const Wire__Message *message, bool bulk);
/* NULL if that peer has none. */
struct link *peers_link(const struct peers *peers, uint64_t id);
/* By this node since its start, or by a peer on its present link. */
uint64_t peers_bytes_sent_by(const struct peers *peers, uint64_t id);
struct courier *peers_courier(const struct peers *peers);
/* Forgets every peer, and closes the courier. */
void peers_close(struct peers *peers);
void peers_free(struct peers *peers);
