#include "link/admissions_state.h"

#include "link/peer.h"
#include "wire/proto.h"

#include <assert.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FORGET_SOONER "a shorter `serve --forget-after` makes room"

static_assert(LINK_WORKER == (int)WIRE__ROLE__ROLE_WORKER &&
                  LINK_ADMIN == (int)WIRE__ROLE__ROLE_ADMIN &&
                  LINK_USER == (int)WIRE__ROLE__ROLE_USER &&
                  LINK_COORDINATOR == (int)WIRE__ROLE__ROLE_COORDINATOR,
              "roles are stored by their numbers");

static struct invitation *find_invitation(const struct admissions *admissions,
                                          const void *secret_hash)
{
    struct invitation *found = map_get(&admissions->invitations, index_of(secret_hash));
    return found && !CRYPTO_memcmp(&found->secret_hash, secret_hash, sizeof found->secret_hash)
               ? found
               : NULL;
}

static const struct gateway_node *find_key(const struct admissions *admissions,
                                           const struct digest *hash)
{
    const struct enrolled_node *found = map_get(&admissions->by_key, index_of(hash));
    return found && memcmp(&found->key_hash, hash, sizeof *hash) == 0 ? &found->node : NULL;
}

static void reserve_owner(struct admissions *admissions, const char *name)
{
    if (!map_get(&admissions->owners, index_of_name(name)))
        map_put(&admissions->owners, index_of_name(name), alloc_string(name));
}

static bool apply_invitation(struct admissions *admissions, const Wire__Invitation *record)
{
    if (record->secret_hash.len != sizeof(struct digest) ||
        record->role > WIRE__ROLE__ROLE_COORDINATOR)
        return false;
    struct invitation *invitation = alloc_zeroed(1, sizeof *invitation);
    memcpy(&invitation->secret_hash, record->secret_hash.data, record->secret_hash.len);
    invitation->role = (enum link_role)record->role;
    snprintf(invitation->name, sizeof invitation->name, "%s", record->name);
    if (link_role_is_person(invitation->role) && invitation->name[0])
        reserve_owner(admissions, invitation->name);
    invitation->uses = record->uses;
    invitation->spent = record->forgotten_uses;
    invitation->withdrawn = record->withdrawn;
    invitation->useless_ms = record->useless_ms;
    invitation->expires_unix_s = record->expires_unix_s;
    map_put(&admissions->invitations, index_of(&invitation->secret_hash), invitation);
    return true;
}

static bool apply_enrolment(struct admissions *admissions, const Wire__Enrolment *record)
{
    if (record->secret_hash.len != sizeof(struct digest) ||
        record->key_hash.len != sizeof(struct digest))
        return false;
    struct invitation *invitation = find_invitation(admissions, record->secret_hash.data);
    if (!invitation)
        return false;
    invitation->spent++;
    invitation->holders++;
    struct enrolled_node *enrolled = alloc_zeroed(1, sizeof *enrolled);
    enrolled->node = (struct gateway_node){.id = record->id,
                                           .role = invitation->role,
                                           .revoked = record->revoked,
                                           .enrolled_unix_s = record->enrolled_unix_s,
                                           .absent_ms = record->absent_ms};
    enrolled->invitation = invitation;
    snprintf(enrolled->node.name, sizeof enrolled->node.name, "%s", record->name);
    if (link_role_is_person(invitation->role)) {
        memcpy(enrolled->node.owner, invitation->name[0] ? invitation->name : enrolled->node.name,
               sizeof enrolled->node.owner);
        reserve_owner(admissions, enrolled->node.owner);
    }
    memcpy(&enrolled->key_hash, record->key_hash.data, record->key_hash.len);
    deque_push_back(&admissions->nodes, enrolled);
    map_put(&admissions->by_id, record->id, enrolled);
    map_put(&admissions->by_key, index_of(&enrolled->key_hash), enrolled);
    if (!record->revoked)
        map_put(&admissions->by_name, index_of_name(enrolled->node.name), enrolled);
    return true;
}

static bool apply_revocation(struct admissions *admissions, uint64_t id)
{
    struct gateway_node *node = map_get(&admissions->by_id, id);
    if (!node)
        return false;
    node->revoked = true;
    node->absent_ms = 0;
    map_take(&admissions->by_name, index_of_name(node->name));
    return true;
}

/* Returns how many of them there are that were not withdrawn before. */
static size_t visit_invitations(struct admissions *admissions, const char *name, bool withdraw)
{
    size_t count = 0, cursor = 0;
    for (struct invitation *invitation;
         (invitation = map_next(&admissions->invitations, &cursor));) {
        if (!invitation->withdrawn && strcmp(invitation->name, name) == 0) {
            invitation->withdrawn = withdraw;
            count++;
        }
    }
    return count;
}

static bool apply_return(struct admissions *admissions, uint64_t id)
{
    struct gateway_node *node = map_get(&admissions->by_id, id);
    if (node)
        node->absent_ms = 0;
    return node;
}

static bool apply_all(struct admissions *admissions, const Wire__Admitted *all)
{
    admissions_free(admissions);
    admissions->forgotten_before = all->forgotten_before;
    bool sound = true;
    for (size_t i = 0; i < all->n_owners; i++)
        reserve_owner(admissions, all->owners[i]);
    for (size_t i = 0; sound && i < all->n_invitations; i++)
        sound = apply_invitation(admissions, all->invitations[i]);
    for (size_t i = 0; sound && i < all->n_enrolments; i++)
        sound = apply_enrolment(admissions, all->enrolments[i]);
    return sound;
}

bool admissions_apply(struct admissions *admissions, const Wire__AdmissionChange *change)
{
    switch (change->body_case) {
    case WIRE__ADMISSION_CHANGE__BODY_INVITATION:
        return apply_invitation(admissions, change->invitation);
    case WIRE__ADMISSION_CHANGE__BODY_ENROLMENT:
        return apply_enrolment(admissions, change->enrolment);
    case WIRE__ADMISSION_CHANGE__BODY_REVOKED:
        return apply_revocation(admissions, change->revoked);
    case WIRE__ADMISSION_CHANGE__BODY_WITHDRAWN:
        visit_invitations(admissions, change->withdrawn, true);
        return true;
    case WIRE__ADMISSION_CHANGE__BODY_ALL:
        return apply_all(admissions, change->all);
    case WIRE__ADMISSION_CHANGE__BODY_RETURNED:
        return apply_return(admissions, change->returned);
    case WIRE__ADMISSION_CHANGE__BODY_OWNER:
        reserve_owner(admissions, change->owner);
        return true;
    default:
        return false;
    }
}

static void make_change(struct admissions *admissions, const Wire__AdmissionChange *change)
{
    const bool applied = admissions_apply(admissions, change);
    assert(applied);
    (void)applied;
    admissions->changed(admissions->context, change);
}

void admissions_note_return(struct admissions *admissions, uint64_t id)
{
    const struct gateway_node *node = map_get(&admissions->by_id, id);
    if (node && !node->revoked && node->absent_ms)
        make_change(admissions, CHANGE(RETURNED, returned, id));
}

void admissions_keep_owner(struct admissions *admissions)
{
    if (!map_get(&admissions->owners, index_of_name(admissions->reserved_owner)))
        make_change(admissions, CHANGE(OWNER, owner, admissions->reserved_owner));
}

void admissions_free(struct admissions *admissions)
{
    map_free(&admissions->invitations, free);
    map_free(&admissions->by_id, NULL);
    map_free(&admissions->by_key, NULL);
    map_free(&admissions->by_name, NULL);
    map_free(&admissions->owners, free);
    deque_free(&admissions->nodes, free);
}

bool admissions_invite(struct admissions *admissions, struct digest secret_hash,
                       struct gateway_terms terms, uint64_t expires_unix_s, struct error *error)
{
    if (terms.role > LINK_COORDINATOR)
        return fail(error, "a token is for a worker, a user, an admin or a coordinator");
    if (terms.name && !peer_check_name(terms.name, error))
        return false;
    if (admissions->invitations.count >= GATEWAY_MAX_INVITATIONS)
        return fail(error, "this pool holds its limit of %d tokens; " FORGET_SOONER,
                    GATEWAY_MAX_INVITATIONS);
    Wire__Invitation record = WIRE__INVITATION__INIT;
    record.secret_hash = bytes_of(&secret_hash);
    record.role = (Wire__Role)terms.role;
    record.name = proto_borrow(terms.name ? terms.name : "");
    record.uses = terms.uses;
    record.expires_unix_s = expires_unix_s;
    make_change(admissions, CHANGE(INVITATION, invitation, &record));
    return true;
}

const char *admissions_why_useless(const struct invitation *invitation, uint64_t now_unix_s)
{
    if (invitation->withdrawn)
        return "was revoked";
    if (invitation->uses && invitation->spent >= invitation->uses)
        return "is already used up";
    return invitation->expires_unix_s && now_unix_s >= invitation->expires_unix_s ? "has expired"
                                                                                  : NULL;
}

static bool check_usable(const struct admissions *admissions, const struct invitation *invitation,
                         uint64_t now_unix_s, struct error *error)
{
    const char *why = admissions_why_useless(invitation, now_unix_s);
    if (why)
        return fail(error, "the token %s: get another from `muster invite`", why);
    if (admissions->nodes.count >= GATEWAY_MAX_NODES)
        return fail(error, "this pool holds its limit of %d nodes; " FORGET_SOONER,
                    GATEWAY_MAX_NODES);
    return true;
}

static bool is_taken(const struct admissions *admissions, const char *name)
{
    return strcmp(name, admissions->reserved_name) == 0 ||
           map_get(&admissions->by_name, index_of_name(name));
}

/* A user whose token has no name owns jobs under the login's, and must not get another's by it. */
static bool would_take_jobs(const struct admissions *admissions,
                            const struct invitation *invitation, const char *name)
{
    return invitation->role == LINK_USER && !invitation->name[0] &&
           (strcmp(name, admissions->reserved_owner) == 0 ||
            map_get(&admissions->owners, index_of_name(name)));
}

static bool choose_name(const struct admissions *admissions, const struct invitation *invitation,
                        const struct admissions_request *request,
                        char name[LINK_MAX_NAME_BYTES + 1], struct error *error)
{
    enum { MAX_STEM_BYTES = LINK_MAX_NAME_BYTES - sizeof "-4294967295" };
    char stem[2 * (LINK_MAX_NAME_BYTES + 1)];
    if (!request->name_is_default || !invitation->name[0] ||
        (link_role_is_person(invitation->role) && !request->as_user))
        snprintf(stem, sizeof stem, "%s", request->name);
    else if (!link_role_is_person(invitation->role))
        snprintf(stem, sizeof stem, "%s", invitation->name);
    else
        snprintf(stem, sizeof stem, "%s@%s", invitation->name, request->name);
    snprintf(name, LINK_MAX_NAME_BYTES + 1, "%.*s", LINK_MAX_NAME_BYTES, stem);
    for (uint32_t suffix = 2;
         is_taken(admissions, name) || would_take_jobs(admissions, invitation, name); suffix++) {
        if (!request->name_is_default && is_taken(admissions, name))
            return fail(error, "the name %s is taken: choose another, or revoke that node", name);
        if (!request->name_is_default)
            return fail(error,
                        "the name %s is another user's: choose another, or ask for a token from "
                        "`muster invite --role user --name %s`",
                        name, name);
        snprintf(name, LINK_MAX_NAME_BYTES + 1, "%.*s-%" PRIu32, MAX_STEM_BYTES, stem, suffix);
    }
    return true;
}

static const struct gateway_node *add_node(struct admissions *admissions,
                                           const struct invitation *invitation,
                                           const struct admissions_request *request,
                                           uint64_t now_unix_s, struct error *error)
{
    char name[LINK_MAX_NAME_BYTES + 1];
    if (!choose_name(admissions, invitation, request, name, error))
        return NULL;
    Wire__Enrolment record = WIRE__ENROLMENT__INIT;
    record.id = request->new_id;
    record.name = name;
    /* Whatever the clock has done, relays must not take it for one that was forgotten. */
    record.enrolled_unix_s = MAX(now_unix_s, admissions->forgotten_before);
    record.key_hash = bytes_of(&request->key_hash);
    record.secret_hash = bytes_of(&request->secret_hash);
    make_change(admissions, CHANGE(ENROLMENT, enrolment, &record));
    return map_get(&admissions->by_id, record.id);
}

const struct gateway_node *admissions_enrol(struct admissions *admissions,
                                            const struct admissions_request *request,
                                            uint64_t now_unix_s, bool *needs_new_key,
                                            struct error *error)
{
    *needs_new_key = false;
    const struct invitation *invitation = find_invitation(admissions, &request->secret_hash);
    const struct gateway_node *node = find_key(admissions, &request->key_hash);
    /* A worker's script may go on giving a token long after the pool has forgotten that. */
    if (!invitation && node && !node->revoked && !request->as_user && request->was_certified)
        return node;
    if (!invitation) {
        error_format(error, "this pool did not issue the token, or it ran out long ago");
        return NULL;
    }
    if (request->as_coordinator != (invitation->role == LINK_COORDINATOR)) {
        error_format(
            error,
            request->as_coordinator
                ? "that token is not a coordinator's; `muster invite --role coordinator` prints one"
                : "that token is a coordinator's, for `muster serve --join`");
        return NULL;
    }
    if (request->as_user && invitation->role == LINK_WORKER) {
        error_format(error, "that token is a worker's, which may not submit or read jobs; "
                            "`muster invite --role user` prints a user's");
        return NULL;
    }
    if (!peer_check_name(request->name, error))
        return NULL;
    if (node && !node->revoked && node->role == invitation->role &&
        (!node->owner[0] || !invitation->name[0] || strcmp(node->owner, invitation->name) == 0)) {
        if (request->name_is_default || strcmp(request->name, node->name) == 0)
            return node;
        error_format(error, "this node is enrolled as %s: revoke that to rename it", node->name);
        return NULL;
    }
    if (!check_usable(admissions, invitation, now_unix_s, error)) {
        if (node && node->revoked) {
            const struct error reason = *error;
            error_format(error, "%s was revoked, and %s", node->name, reason.text);
        }
        return NULL;
    }
    if (!node && !request->was_certified)
        return add_node(admissions, invitation, request, now_unix_s, error);
    /* Whoever stole a revoked key must not inherit its successor's certificate. */
    *needs_new_key = true;
    error_format(error, "the key of %s cannot be enrolled again",
                 node ? node->name : request->name);
    return NULL;
}

void admissions_enrol_founder(struct admissions *admissions, uint64_t id, struct digest random_hash,
                              uint64_t now_unix_s)
{
    Wire__Invitation invitation = WIRE__INVITATION__INIT;
    invitation.secret_hash = bytes_of(&random_hash);
    invitation.role = WIRE__ROLE__ROLE_COORDINATOR;
    invitation.uses = 1;
    make_change(admissions, CHANGE(INVITATION, invitation, &invitation));
    Wire__Enrolment record = WIRE__ENROLMENT__INIT;
    record.id = id;
    record.name = admissions->reserved_name;
    record.key_hash = record.secret_hash = invitation.secret_hash;
    record.enrolled_unix_s = MAX(now_unix_s, admissions->forgotten_before);
    make_change(admissions, CHANGE(ENROLMENT, enrolment, &record));
}

bool admissions_revoke(struct admissions *admissions, const char *name, struct deque *revoked,
                       struct error *error)
{
    if (!peer_check_name(name, error))
        return false;
    const struct gateway_node *named = map_get(&admissions->by_name, index_of_name(name));
    /* A machine may have a person's name by chance, and then the machine is meant. */
    const bool means_owner = !named || link_role_is_person(named->role);
    const bool invited = means_owner && visit_invitations(admissions, name, false);
    if (invited)
        make_change(admissions, CHANGE(WITHDRAWN, withdrawn, proto_borrow(name)));
    for (size_t i = 0; i < admissions->nodes.count; i++) {
        struct gateway_node *node = deque_at(&admissions->nodes, i);
        assert(node);
        if (node == named || (means_owner && !node->revoked && strcmp(node->owner, name) == 0)) {
            make_change(admissions, CHANGE(REVOKED, revoked, node->id));
            deque_push_back(revoked, node);
        }
    }
    return invited || revoked->count ||
           fail(error,
                "no enrolled node is named %s, and no user; `muster nodes` and `muster users` list "
                "them",
                name);
}
