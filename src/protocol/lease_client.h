/* Follows one request for a lock or a value on the side of the program that makes it. The lock
 * client and the simulator drive it, and it does no I/O. Its times are on the program's own
 * clock, which must count time spent suspended, so a node that is slow, stopped or restarted
 * cannot make a lease seem longer than it is. */
#pragma once

#include "wire/lock_request.h"

/* A zeroed one has no lock request. */
struct lease_client {
    Wire__LockRequest *lock_request;
    uint64_t last_id;
    bool sent; /* on this link */
};

enum lease_client_news {
    LEASE_CLIENT_NOTHING,
    LEASE_CLIENT_AGAIN, /* it should send the request now */
    LEASE_CLIENT_STALLED,
    LEASE_CLIENT_HELD, /* for the first time, or for longer */
    LEASE_CLIENT_ANSWERED,
    LEASE_CLIENT_REFUSED,
    LEASE_CLIENT_LOST, /* the lease, or all knowledge of whether a write happened */
};

void lease_client_start(struct lease_client *lease_client, const Wire__LockRequest *lock_request);
/* What to send on a new link, and every LOCK_REQUEST_REPEAT_MS. It borrows from the lease client.
 */
Wire__LockRequest lease_client_speak(struct lease_client *lease_client, uint64_t now_ms);
enum lease_client_news lease_client_hear(struct lease_client *lease_client,
                                         const Wire__Reply *reply, uint64_t now_ms);
/* The node has forgotten the lock request, as when the link ends. Gives AGAIN or LOST. */
enum lease_client_news lease_client_forgotten(struct lease_client *lease_client);
/* When it must stop acting as a holder; UINT64_MAX if it is none. */
uint64_t lease_client_deadline_ms(const struct lease_client *lease_client);
void lease_client_end(struct lease_client *lease_client);
