/* A program's side of a plea. Its times are on the program's own clock, which must count suspend,
 * so a node that is slow, stopped or restarted cannot make a lease seem longer than it is. */
#pragma once

#include "wire/lock_request.h"

/* A zeroed one has no plea. */
struct pleader {
    Wire__Plea *plea;
    uint64_t last_id;
    bool sent; /* on this link */
};

enum pleader_news {
    PLEADER_NOTHING,
    PLEADER_AGAIN, /* it should speak now */
    PLEADER_STALLED,
    PLEADER_HELD, /* for the first time, or for longer */
    PLEADER_ANSWERED,
    PLEADER_REFUSED,
    PLEADER_LOST, /* the lease, or all knowledge of whether a write happened */
};

void pleader_start(struct pleader *pleader, const Wire__Plea *plea);
/* What to send on a new link, and every PLEA_REPEAT_MS. It borrows from the pleader. */
Wire__Plea pleader_speak(struct pleader *pleader, uint64_t now_ms);
enum pleader_news pleader_hear(struct pleader *pleader, const Wire__Reply *reply, uint64_t now_ms);
/* The node has forgotten the plea, as when the link ends. Gives AGAIN or LOST. */
enum pleader_news pleader_forgotten(struct pleader *pleader);
/* When it must stop acting as a holder; UINT64_MAX if it is none. */
uint64_t pleader_deadline_ms(const struct pleader *pleader);
void pleader_end(struct pleader *pleader);
