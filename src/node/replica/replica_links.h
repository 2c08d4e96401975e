/* The port of one of several coordinators, and its links to the others. Both ends of such a link
 * prove that they have the authority's key. Every other connection is offered to the gateway, and
 * if this coordinator does not lead, is told why and where the others are.
 *
 * It dials each address that it is given, whoever may be there, so two coordinators usually have
 * two links. The first message on a link says whose it is, and the newest link is used. */
#pragma once

#include "link/credentials.h"
#include "wire/replica.pb-c.h"

struct replica_links_hooks {
    void *context;
    Wire__ReplicaMessage (*greeting)(void *context);
    void (*received)(void *context, const Wire__ReplicaMessage *message);
    /* What was under way to or from that peer may be lost. */
    void (*changed)(void *context, uint64_t peer, bool in_reach);
    /* True if it has taken the socket. */
    bool (*offer)(void *context, int fd, const char *address);
    /* Fills in the answer to a connection that was not taken. */
    void (*excuse)(void *context, Wire__LinkReply *reply);
};

struct replica_links;

/* Takes the listening socket. The credentials must outlast it. */
NEVER_NULL struct replica_links *replica_links_open(uv_loop_t *loop, int listener,
                                                    const struct credentials *authority,
                                                    const struct replica_links_hooks *hooks);
/* In place of the earlier ones. */
void replica_links_dial(struct replica_links *links, const struct words *addresses);
/* to may be REPLICA_EVERYONE. False if there is no link, or it is far behind. */
bool replica_links_send(struct replica_links *links, uint64_t to,
                        const Wire__ReplicaMessage *message, bool bulk);
size_t replica_links_queued(const struct replica_links *links, uint64_t peer);
/* No hook follows the first. The second comes after the loop's end. */
void replica_links_close(struct replica_links *links);
void replica_links_free(struct replica_links *links);
