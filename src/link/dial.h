/* Opens a link to one peer, and opens it again whenever it is lost. Everything that dials a peer
 * does so through this: uplinks, enrolment, programs that talk to their machine's node, and the
 * members of a group.
 *
 * Each address is tried on a schedule of its own, so a dead one delays no other. The first whose
 * peer greets us is kept, and the rest are dropped. Of a pool with several coordinators all greet
 * us, so there the first that leads is kept, and the addresses that they name are tried too. Hooks
 * run from the loop, never from within a function here, and may call dial_close(). */
#pragma once

#include "base/words.h"
#include "link/link.h"
#include "wire/link.pb-c.h"

#include <openssl/ssl.h>

struct dial_hooks {
    /* The peer has answered, and the link lasts until failed. The reply may be a refusal. It is
     * NULL if the plan has no request, and the link is then admitted already. */
    void (*answered)(void *user, struct link *link, const Wire__LinkReply *reply);
    void (*received)(void *user, const void *bytes, size_t size);
    /* Once an outage, and again if it proves hopeless. Dialling goes on until dial_close(). */
    void (*failed)(void *user, const char *why, bool hopeless);
};

/* All that it points to must last until dial_close(). */
struct dial_plan {
    /* For a peer on this machine: returns a connected Unix socket, or -1. Otherwise it is NULL, and
     * there are addresses and tls. */
    int (*connect)(void *user, struct error *why);
    const struct words *addresses;
    SSL_CTX *tls;
    bool may_block; /* to look up names, which then needs no thread */
    /* An address does not count as failed for this many handshakes that time out or are hung up
     * on, as happens at a busy gateway. */
    uint32_t extra_tries;
    const Wire__LinkRequest *link_request; /* NULL unless the peer is a gateway */
    struct dial_hooks hooks;
    void (*retrying)(void *user); /* a hook before each try that follows a failure, or NULL */
    /* A hook for the leader's list of coordinators, with its answer and at each change; or NULL. */
    void (*announced)(void *user, struct link *link, const Wire__Coordinators *coordinators);
    uint64_t generation; /* coordinators of an earlier one are passed over */
    void *user;
};

NEVER_NULL struct dial *dial_open(uv_loop_t *loop, const struct dial_plan *plan);
/* Whether it has asked a machine for a connection, and that has neither taken nor refused it. */
bool dial_is_connecting(const struct dial *dial);
/* No hook follows. A link that has been admitted is finished, any other closed. Takes NULL. */
void dial_close(struct dial *dial);
