/* Stands in for link/direct_links.h in a confined member of a team. Its node keeps the links
 * (node/net/room_proxy.h), and this speaks to that node over the session. */
#pragma once

#include "client/pool/session.h"
#include "link/direct_links.h"

/* Zeroed but for the first three fields, it is ready. */
struct node_links {
    struct session *session;
    struct direct_links_hooks hooks;
    uint32_t busy_frames;

    Wire__TeamSeat *seat;   /* the address and the stamp, once the node has answered */
    Wire__ProxyWord *start; /* kept for the session's next link */
    struct map linked;      /* by member, its number */
};

/* Whenever the session has a new link. The node has closed the links of the last. */
void node_links_open(struct node_links *node_links, uint64_t room);
void node_links_receive(struct node_links *node_links, const Wire__ProxyWord *word);
/* These are as their namesakes in direct_links.h. */
void node_links_start(struct node_links *node_links, uint32_t self, uint32_t members,
                      const Wire__TeamRoll *roll);
bool node_links_has_link(const struct node_links *node_links, uint32_t member);
bool node_links_send(const struct node_links *node_links, uint32_t member, const void *frame,
                     size_t size);
void node_links_miss(const struct node_links *node_links, uint32_t member,
                     const Wire__TeamSeat *seat);
void node_links_close(struct node_links *node_links);
