/* Knows who is at the other end of each of a node's links. Whoever opens a link attaches it
 * here, and the node sends through it. It relays the messages that are for other nodes, and
 * validates the rest before the core sees them. */
#pragma once

#include "link/link.h"
#include "node/node.h"

/* For a pool whose members listen. Each may be NULL. */
struct peers_hooks {
    void *context;
    /* A member's name, or NULL if it is none. Without this, a node behind a relay names itself. */
    const char *(*name_of)(void *context, uint64_t id);
    /* A client, the coordinator or a descendant has come within reach, or is out of it.
     * It may send, but not step the node. */
    void (*route)(void *context, uint64_t id, bool up);
    /* A Tunnel, Revoked, PeerGrant or Piped. */
    void (*received)(void *context, const Wire__Message *message);
    void (*dial)(void *context, uint64_t id, const char *address);
};

struct peers *peers_new(struct node *node);
void peers_set_hooks(struct peers *peers, const struct peers_hooks *hooks);
/* From now on the link's messages go to peers_receive(), until peers_detach().
 * To a coordinator a peer is a client, with an id of its own, until it says Hello. It then becomes
 * the worker member_id, under this name, in place of any older link of that worker. With a
 * member_id of 0 it cannot. To a worker it is that member at once. */
void peers_attach(struct peers *peers, struct link *link, uint64_t member_id, const char *name,
                  enum validate_sender role);
void peers_receive(struct peers *peers, struct link *link, const void *bytes, size_t size);
/* for_good: the peer cannot come back, as over SSH. The link may be unknown. */
void peers_detach(struct peers *peers, struct link *link, bool for_good);
/* Between the coordinator and a client or a worker. Lost if there is no route. */
void peers_send(struct peers *peers, uint64_t id, const Wire__Message *message, bool bulk);
/* The link that leads to that peer, or NULL. */
struct link *peers_link(const struct peers *peers, uint64_t id);
/* Who a client is. NULL for a worker. */
const struct link_peer *peers_client(const struct peers *peers, uint64_t id);
/* Takes a struct peers. Logs why and tells the peer. A neighbour's link is finished, and its closed
 * hook then detaches it. */
void peers_refuse(void *context, uint64_t id, const char *why);
/* By this node, since its start. */
uint64_t peers_bytes_sent(const struct peers *peers);
/* Takes an EFFECT_SEND, EFFECT_ROUTE_UP, EFFECT_ROUTE_DOWN, EFFECT_DIAL or EFFECT_SURVEYED. */
void peers_act(struct peers *peers, const struct effect *effect);
struct blob_transfer *peers_blob_transfer(const struct peers *peers);
/* From now on this worker fetches files from others too, as the member whose credentials are in
 * that directory. Returns the links for that, which last until peers_free(). */
NEVER_NULL struct file_links *peers_share_files(struct peers *peers, const char *directory);
/* Forgets every peer, and closes the blob transfer. */
void peers_close(struct peers *peers);
void peers_free(struct peers *peers);
