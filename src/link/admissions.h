/* Decides who is admitted to a pool: it knows the invitations, the nodes that have enrolled and
 * those that were revoked.
 *
 * The coordinator's gateway owns one. It does no I/O: the time and new ids are arguments, and each
 * change takes effect at once and is passed to the changed hook. Applying those changes again, in
 * order, to an empty one gives the same state. Making them durable is the caller's job. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "link/digest.h"
#include "link/gateway.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct admissions {
    char reserved_name[LINK_MAX_NAME_BYTES + 1];  /* the coordinator's */
    char reserved_owner[LINK_MAX_NAME_BYTES + 1]; /* that of the coordinator's home */
    void (*changed)(void *context, const Wire__AdmissionChange *change);
    void *context;

    struct map invitations; /* by the secret's hash */
    struct deque nodes;
    struct map by_id;
    struct map by_key;
    struct map by_name; /* those not revoked */
    /* Each name that has owned jobs or was invited to, so that no stranger takes it. */
    struct map owners;
    uint64_t forgotten_before; /* later than the enrolment of every node that was forgotten */
};

struct admissions_request {
    struct digest secret_hash;
    struct digest key_hash;
    uint64_t new_id; /* for the node, if it turns out to be new */
    const char *name;
    bool name_is_default;
    bool as_user;
    bool as_coordinator;
    bool was_certified; /* the key has a certificate of this pool, which may have forgotten it */
};

/* Repeats a stored change, without calling the hook. Returns false if it makes no sense. */
bool admissions_apply(struct admissions *admissions, const Wire__AdmissionChange *change);
void admissions_free(struct admissions *admissions);

bool admissions_invite(struct admissions *admissions, struct digest secret_hash,
                       struct gateway_terms terms, uint64_t expires_unix_s, struct error *error);
/* A key that is already enrolled gets its node again, and spends nothing. NULL on refusal. */
const struct gateway_node *admissions_enrol(struct admissions *admissions,
                                            const struct admissions_request *request,
                                            uint64_t now_unix_s, bool *needs_new_key,
                                            struct error *error);
/* Enrols the pool's first coordinator, which had no token. Nobody must know what was hashed. */
void admissions_enrol_founder(struct admissions *admissions, uint64_t id, struct digest random_hash,
                              uint64_t now_unix_s);
/* As gateway_revoke(). It appends each gateway_node that it has revoked. */
bool admissions_revoke(struct admissions *admissions, const char *name, struct deque *revoked,
                       struct error *error);
/* As gateway_note_return() and gateway_keep_owner(). */
void admissions_note_return(struct admissions *admissions, uint64_t id);
void admissions_keep_owner(struct admissions *admissions);
/* As gateway_age(). If anything has changed, the hook gets the whole state. */
void admissions_age(struct admissions *admissions, const struct gateway_ageing *ageing,
                    uint64_t now_unix_s);
