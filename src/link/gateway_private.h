/* The gateway's state. It is shared by gateway.c, which keeps the connections, and gateway_admit.c,
 * which admits, enrols and revokes their nodes. */
#pragma once

#include "link/address.h"
#include "link/admissions.h"
#include "link/credentials.h"
#include "link/link_private.h"
#include "link/tls_sniffer.h"

struct gateway {
    uv_loop_t *loop;
    char *directory;
    int lock_fd;
    struct link_hooks hooks;
    void (*notice)(void *user, const char *text);
    void *user;

    uint64_t pool;
    struct credentials credentials;
    struct admissions admissions;
    uint64_t (*record)(void *user, const Wire__AdmissionChange *change);
    uint64_t last_write;
    uint64_t committed;
    struct deque deferred; /* certificates and revocations that wait for a commit, oldest first */
    void (*revoked)(void *context, uint64_t id);
    void *revoked_context;
    struct gateway_relay relay; /* zeroed at the coordinator */
    struct tls_sniffer tls_sniffer;

    struct listener *local;
    struct listener *remote;
    SSL_CTX *tls;
    uint16_t port;
    struct address advertised;
    Wire__Coordinators *coordinators; /* NULL while there is one */
    bool (*expect_coordinator)(void *user, struct error *error);

    struct map links;       /* all of them, by their own addresses in memory */
    struct deque strangers; /* the oldest first */
    size_t max_strangers;

    uv_timer_t notice_window;
    uint64_t refusals; /* in this window */
    bool closing;
    bool timer_closed;
};

/* Answers a stranger's first frame: admits it, or finishes its link. */
void gateway_answer(struct gateway *gateway, struct link *link, const void *bytes, size_t size);
/* Forgets the certificate that a stranger was waiting for, because its link has closed. */
void gateway_forget_link(struct gateway *gateway, const struct link *link);
