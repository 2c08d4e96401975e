/* Keeps the direct TLS links of one member of a team (api/team/team.h). That member owns them, or
 * its node does if it is confined. Both ends show the one certificate of their group or search,
 * which reaches them through the pool. */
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

/* Zeroed but for the first six fields, it is ready. */
struct direct_links {
    uv_loop_t *loop;
    struct direct_links_hooks hooks;
    uint32_t self;
    uint32_t members;
    uint32_t busy_frames;
    size_t *spare_links; /* how many more it and others may have between them; NULL for no limit */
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
/* False if the roll has no sound key. It is called once. */
bool direct_links_start(struct direct_links *direct_links, const Wire__TeamRoll *roll);
bool direct_links_has_link(const struct direct_links *direct_links, uint32_t member);
/* False if there is no link. */
bool direct_links_send(struct direct_links *direct_links, uint32_t member, const void *frame,
                       size_t size);
/* A frame has found no link. A member that misses enough is dialled, unless address is empty. */
void direct_links_miss(struct direct_links *direct_links, uint32_t member, const char *address);
/* Frees all, and no hook follows. With flush, the loop goes on to deliver what is queued. */
void direct_links_close(struct direct_links *direct_links, bool flush);
/* Whether only its own host can reach that address. */
bool direct_links_is_loopback(const char *address);
