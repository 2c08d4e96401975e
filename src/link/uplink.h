/* This is a member's side of a pool. Workers and clients call it to enrol once, which trades a
 * token for a certificate, and then to keep a link to the coordinator or to another member. A
 * secret is sent only to the authority that the token names, and a lost link is dialled again
 * until it is closed or refused. */
#pragma once

#include "base/words.h"
#include "link/link.h"
#include "wire/link.pb-c.h"

enum { UPLINK_MAX_VIAS = 64 };

struct uplink_identity {
    uint64_t pool;
    struct link_peer self; /* its address is the coordinator's first */
};

/* Blocks while it trades the token for a certificate, which it keeps in directory, in place of any
 * other. name must be free in the pool; NULL means this host's name, with a suffix if it is taken.
 * Enrolling again in the same pool and role keeps the identity, spends no use, and takes the
 * token's addresses; a revoked node needs a usable token, and becomes a new node. */
bool uplink_enrol(const char *directory, const char *token, const char *name, struct error *error);
/* The same, but a worker's token is refused and changes nothing. If there are vias, it goes through
 * those members, whom the directory then dials in place of the coordinator. */
bool uplink_log_in(const char *directory, const char *token, const char *name,
                   const struct words *vias, struct error *error);
/* The same for either role. A member of the token's pool succeeds also when that pool is out of
 * reach, and a newcomer tries again when its handshake is cut short. With no token, an enrolled
 * directory only takes the vias' addresses. */
bool uplink_rejoin(const char *directory, const char *token, const char *name,
                   const struct words *vias, struct error *error);
/* For a coordinator's token. The directory gets the authority's own credentials. Returns the new
 * coordinator's id and name, which the caller frees. */
Wire__CoordinatorGrant *uplink_enrol_coordinator(const char *directory, const char *token,
                                                 const char *name, struct error *error);
/* Appends none if the directory dials the coordinator. */
bool uplink_read_vias(const char *directory, struct words *vias, struct error *error);
/* False if the directory is not enrolled. */
bool uplink_identify(const char *directory, struct uplink_identity *identity, struct error *error);

struct uplink_hooks {
    /* The link lasts until down or refused. Closing it makes the uplink dial again. */
    void (*up)(void *user, struct link *link);
    void (*received)(void *user, const void *bytes, size_t size);
    /* The link is lost, or every address was tried in vain: once an outage. Dialling goes on. */
    void (*down)(void *user, const char *why);
    /* In place of down, for what retrying cannot cure. No hook follows it. */
    void (*refused)(void *user, const char *why);
};

enum uplink_route {
    UPLINK_LOCAL, /* directory is a gateway's, on this machine */
    UPLINK_NODE,  /* directory has the socket that a node keeps for its machine's programs */
    UPLINK_TLS,   /* directory is enrolled */
};

struct uplink *uplink_open(uv_loop_t *loop, enum uplink_route route, const char *directory,
                           const struct uplink_hooks *hooks, void *user, struct error *error);
/* To whichever member listens at that address, even if it is not the coordinator. */
struct uplink *uplink_open_neighbour(uv_loop_t *loop, const char *directory, const char *address,
                                     const struct uplink_hooks *hooks, void *user,
                                     struct error *error);
/* The same, for a link that only fetches files. */
struct uplink *uplink_open_for_files(uv_loop_t *loop, const char *directory, const char *address,
                                     const struct uplink_hooks *hooks, void *user,
                                     struct error *error);
/* As dial_is_connecting(). */
bool uplink_is_connecting(const struct uplink *uplink);
/* No hook follows. The loop runs on until what is queued is delivered, as by link_finish(). */
void uplink_close(struct uplink *uplink);
