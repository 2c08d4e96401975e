/* Holds the state of a node's peers. It is shared by peers.c, which knows who is on each link,
 * peers_receive.c, which validates and relays what arrives, and peers_transfer.c, which carries
 * the messages of file transfers. */
#pragma once

#include "base/arena.h"
#include "core/overlay/overlay.h"
#include "node/net/blob_wait.h"
#include "node/net/peer_fetch.h"
#include "node/net/peers.h"

struct peer {
    struct link *link;
    uint64_t id;
    uint64_t member_id;
    uint64_t serial; /* in the order of attaching */
    char *name;
    enum validate_sender role;
    bool held;
    bool awaits_survey;
    uint64_t survey_request; /* the id of the request that does */
    bool survey_own_only;    /* as in that request */
};

struct peers {
    struct node *node;
    uint64_t self;
    const struct overlay *overlay;
    struct peers_hooks hooks;
    struct blob_transfer *blob_transfer;
    struct blob_wait blob_wait;
    struct peer_fetch *peer_fetch; /* or NULL */
    struct map by_link;
    struct map by_id;
    struct inventory *inventory;
    uint64_t attached;
    uint64_t former_bytes; /* sent on links that are gone */
    uv_timer_t hold_timer;
    struct arena arena; /* holds the message that is being received; links never re-enter */
};

static inline bool peer_is_member(const struct peer *peer)
{
    return peer->id == peer->member_id;
}

void peers_send_as(const struct peers *peers, uint64_t from, uint64_t to,
                   const Wire__Message *message, bool bulk);
/* NULL for a node that is no member. */
const char *peers_name_of(const struct peers *peers, uint64_t id, const char *claimed);

/* Turns a client into a worker, or says why not. */
const char *peers_promote(struct peers *peers, struct peer *peer, const Wire__Message *hello);

NEVER_NULL struct blob_transfer *peers_open_blob_transfer(struct peers *peers);
/* Sends an addressed message to its next hop. It is lost if there is no route. */
void peers_forward(const struct peers *peers, Wire__Message *message);
