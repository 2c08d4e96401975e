/* Accepts the connections that reach a node, and turns those of a pool's members into links.
 *
 * `serve` and rank 0 of a run open the coordinator's gateway, which also issues tokens, enrols
 * nodes and revokes them. A worker that relays opens one that only checks certificates.
 *
 * The gateway stores nothing but the authority's key. It passes each change of who is admitted to
 * its owner's record hook. It sends a certificate, or acts on a revocation, only once the owner has
 * said that the change is durable. */
#pragma once

#include "link/address.h"
#include "link/digest.h"
#include "wire/link.pb-c.h"
#include "wire/overlay.pb-c.h"

enum {
    /* A stranger is a connection not yet admitted. One too many pushes out the oldest. They are
     * also kept to a quarter of the descriptors, and have LINK_SILENT_TICKS to be admitted. */
    GATEWAY_MAX_STRANGERS = 256,
    GATEWAY_MAX_NODES = 100000, /* at a time, as are the invitations */
    GATEWAY_MAX_INVITATIONS = 100000,
    GATEWAY_MAX_NOTICES = 10, /* of refusals in GATEWAY_NOTICE_MS; the rest are counted */
    GATEWAY_NOTICE_MS = 10000,
};

struct gateway_options {
    const char *directory;   /* made if missing; one gateway at a time can own it */
    const char *name;        /* the coordinator's, which no node may take; NULL for "coordinator" */
    const char *owner;       /* of the jobs that come by the Unix socket; NULL for "admin" */
    struct link_hooks hooks; /* closed comes only after opened */
    void (*notice)(void *user, const char *text); /* an enrolment or a refusal, for the log */
    void *user;                                   /* also each link's, until link_set_user() */
    /* Stores a change, and returns the number of that write, for gateway_committed(). It is NULL
     * if the authority lasts for one run, and then nothing waits. */
    uint64_t (*record)(void *user, const Wire__AdmissionChange *change);
    const Wire__AdmissionLog *recorded; /* the changes of earlier starts, or NULL */
    /* Comes before a new coordinator gets the authority's key. With NULL, none does. */
    bool (*expect_coordinator)(void *user, struct error *error);
};

struct gateway_node {
    uint64_t id;
    enum link_role role;
    bool revoked;
    char name[LINK_MAX_NAME_BYTES + 1];
    char owner[LINK_MAX_NAME_BYTES + 1]; /* empty for a worker */
    uint64_t enrolled_unix_s;
    uint64_t absent_ms; /* as gateway_age() has counted it */
};

/* One round of forgetting. The hooks must not call the gateway. */
struct gateway_ageing {
    uint64_t passed_ms; /* since the last */
    uint64_t limit_ms;
    void *context;
    bool (*is_present)(void *context, uint64_t id);
    void (*forgotten)(void *context, const struct gateway_node *node);
};

/* What a token is good for. Only the coordinator's wall clock measures its lifetime. */
struct gateway_terms {
    enum link_role role;
    uint32_t uses;       /* 0 for no limit */
    uint64_t lifetime_s; /* 0 for no limit */
    const char *name;    /* of the worker, or of the owner of a login; or NULL */
};

/* Makes the pool's authority on first start, and listens on the directory's Unix socket. */
struct gateway *gateway_open(uv_loop_t *loop, const struct gateway_options *options,
                             struct error *error);
struct gateway_relay {
    bool (*is_revoked)(void *user, const struct link_peer *subject);
    /* Takes a connection that is meant for the coordinator. */
    void (*client)(void *user, int fd, const char *address);
};

/* A worker's, whose directory is enrolled. It enrols nobody, and has no Unix socket. */
struct gateway *gateway_open_relay(uv_loop_t *loop, const struct gateway_options *options,
                                   const struct gateway_relay *relay, struct error *error);
/* Takes a socket as if it had been accepted from that address. */
void gateway_adopt(struct gateway *gateway, int fd, const char *address);
/* Listens for TLS too, once. address is HOST:PORT, [IPV6]:PORT or :PORT; port 0 picks a free one.
 * advertise is the HOST or HOST:PORT that tokens name, or NULL for this machine's addresses. */
bool gateway_listen(struct gateway *gateway, const char *address, const char *advertise,
                    struct error *error);
/* With several coordinators another thread listens, and passes connections to gateway_adopt(). The
 * first is in place of gateway_listen(). The second comes after it, and returns the socket or -1.
 */
void gateway_listen_elsewhere(struct gateway *gateway, uint16_t port,
                              const struct address *advertised);
int gateway_give_up_listener(struct gateway *gateway);
/* Tells every link, now and when it opens, where the coordinators are. Tokens name them too. */
void gateway_announce(struct gateway *gateway, const Wire__Coordinators *coordinators);
/* Enrols this coordinator under that id, unless it is already. */
void gateway_enrol_self(struct gateway *gateway, uint64_t id);
/* Closes every link, after delivering what is queued; their closed hooks still come, from the loop.
 * The directory is free at once. */
void gateway_close(struct gateway *gateway);

uint64_t gateway_pool(const struct gateway *gateway);
/* A secret that every coordinator of the pool arrives at, for that purpose alone. */
struct digest gateway_derive_secret(const struct gateway *gateway, const char *purpose);
/* 0 unless it listens. */
uint16_t gateway_port(const struct gateway *gateway);
const struct address *gateway_advertised(const struct gateway *gateway);
/* Where it is reached; at the host of local, if it listens at every address. */
void gateway_address(const struct gateway *gateway, const struct address *local,
                     char text[LINK_MAX_ADDRESS_BYTES + 1]);

/* A token, which the caller frees. Fails unless the gateway listens. Give the token to nobody until
 * gateway_last_write(), as it is on return, is durable. */
char *gateway_invite(struct gateway *gateway, struct gateway_terms terms, struct error *error);
/* Revokes the node of that name, or all the logins and tokens of the owner of that name. Once that
 * is durable, it closes their links and calls the watcher. */
bool gateway_revoke(struct gateway *gateway, const char *name, struct error *error);
void gateway_watch_revocations(struct gateway *gateway, void (*revoked)(void *context, uint64_t id),
                               void *context);
/* Forgets the workers and the revoked logins that have been absent for more than the limit, and the
 * tokens that have been of no use for as long. A forgotten certificate is refused like any that the
 * gateway does not know, and its name is free. */
void gateway_age(struct gateway *gateway, const struct gateway_ageing *ageing);
/* A node is back, perhaps for less than a round. */
void gateway_note_return(struct gateway *gateway, uint64_t id);
/* Records the name of the home's owner, so that no user can take it once the pool has moved. */
void gateway_keep_owner(struct gateway *gateway);
/* All that a relay must refuse. The caller frees it. */
NEVER_NULL Wire__Revoked *gateway_list_refused(const struct gateway *gateway);
/* The number that the record hook returned last, or 0. */
uint64_t gateway_last_write(const struct gateway *gateway);
bool gateway_is_durable(const struct gateway *gateway, uint64_t write);
/* The writes up to this number are durable. */
void gateway_committed(struct gateway *gateway, uint64_t write);
/* NULL if no such node was enrolled, or it is forgotten. It lasts until gateway_age(). */
const struct gateway_node *gateway_find(const struct gateway *gateway, uint64_t id);
/* The nodes in order of enrolment, then NULL. */
const struct gateway_node *gateway_node_at(const struct gateway *gateway, size_t index);
/* The owner of the jobs that come by the Unix socket. */
const char *gateway_local_owner(const struct gateway *gateway);
