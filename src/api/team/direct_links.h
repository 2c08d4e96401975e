/* Keeps direct TLS links between the members of a team. Both ends show
 * the one certificate of their group or search, which reaches them through the pool. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "link/credentials.h"
#include "wire/team.pb-c.h"

struct direct_links_hooks {
    void *context;
    void (*received)(void *context, uint32_t member, const void *frame, size_t size);
    /* The member's link has come up or gone down. */
    void (*changed)(void *context, uint32_t member);
};

/* Zeroed but for the first five fields, it is ready. */
struct direct_links {
    uv_loop_t *loop;
    struct direct_links_hooks hooks;
    uint32_t self;
    uint32_t members;
    uint32_t busy_frames;
    char address[LINK_MAX_ADDRESS_BYTES + 1]; /* empty unless it listens */

    int fd; /* if it has an address, and no listener yet */
    struct listener *listener;
    struct digest pin;
    SSL_CTX *server, *client;
    struct deque links; /* that it has accepted */
    uint32_t dials;
    struct map peers;
};

/* Gives the roll a new key and certificate, from malloc. */
void direct_links_make_secret(Wire__TeamRoll *roll);
/* A member that cannot listen is reached through the pool, or by the links that it dials. */
void direct_links_listen(struct direct_links *direct_links, const char *host);
/* False if the roll has no sound key. */
bool direct_links_start(struct direct_links *direct_links, const Wire__TeamRoll *roll);
bool direct_links_has_link(const struct direct_links *direct_links, uint32_t member);
/* False if there is no link. */
bool direct_links_send(struct direct_links *direct_links, uint32_t member, const void *frame,
                       size_t size);
/* A frame has found no link. A member that misses enough is dialled, unless address is empty. */
void direct_links_miss(struct direct_links *direct_links, uint32_t member, const char *address);
/* The loop must run between these two. */
void direct_links_close(struct direct_links *direct_links);
void direct_links_free(struct direct_links *direct_links);
