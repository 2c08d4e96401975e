/* Says who may ask what of a pool's coordinator. This is the one table of rights: a request that
 * has no row in it is refused to everybody. node/coordinator/access.h applies it. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

/* Each is harder to meet than the one before. */
enum right {
    RIGHT_UNKNOWN,
    RIGHT_MEMBER, /* any certificate of the pool */
    RIGHT_USER,
    RIGHT_OWNER, /* of the job that the message names, or an admin */
    RIGHT_ADMIN,
    RIGHT_DRIVER, /* no peer at all */
};

struct rule {
    enum right right;
    bool logged;
    const char *action; /* a verb, whose object is the job or the node that the message names */
};

/* The rule for a validated Submit, Offer, Steer, Request or Broadcast. Every other message is part
 * of a node's work, which wire/validate.h governs. */
struct rule rights_rule(const Wire__Message *message);
/* Whether it can make the job that it names run more tasks, or gives those something to read. */
bool rights_feeds_job(const Wire__Message *message);
/* The job that such a message names, or 0. */
uint64_t rights_job(const Wire__Message *message);
