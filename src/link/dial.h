/* Keeps one link to a gateway. Each address is tried on a schedule of its own, so a dead one delays
 * no other; the first to greet us gets the knock, and the rest are dropped. */
#pragma once

#include "base/words.h"
#include "link/link_private.h"
#include "wire/link.pb-c.h"

struct dial_hooks {
    /* The gateway's verdict, of whatever kind. What follows it goes to received. */
    void (*answered)(void *user, struct link *link, const Wire__LinkReply *verdict);
    void (*received)(void *user, const void *bytes, size_t size);
    /* Once an outage, and again if it proves hopeless. Dialling goes on until dial_close(). */
    void (*failed)(void *user, const char *why, bool hopeless);
};

/* All that it points to must last until dial_close(). */
struct dial_plan {
    const char *directory; /* a gateway's, or else: */
    const struct words *addresses;
    SSL_CTX *tls;
    bool may_block; /* to look up names, which then needs no thread */
    /* An address does not count as failed for this many handshakes that time out or are hung up
     * on, as happens at a busy gateway. */
    uint32_t excuses;
    const Wire__LinkRequest *link_request;
    struct dial_hooks hooks;
    void *user;
};

struct dial *dial_open(uv_loop_t *loop, const struct dial_plan *plan);
/* No hook follows. A link that has been admitted is finished, any other closed. */
void dial_close(struct dial *dial);
