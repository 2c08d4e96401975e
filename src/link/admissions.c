#include "link/admissions.h"

#include "link/peer.h"

#include <assert.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct invitation {
    struct digest secret_hash;
    enum link_role role;
    uint32_t uses;
    uint32_t spent;
    uint64_t expires_unix_s;
};

struct enrolled_node {
    struct gateway_node node; /* first, so that a pointer to either is one to both */
    struct digest key_hash;
};

static uint64_t index_of(const void *hash)
{
    uint64_t index;
    memcpy(&index, hash, sizeof index);
    return index;
}

static uint64_t index_of_name(const char *name)
{
    const struct digest hash = digest_of(name, strlen(name));
    return index_of(&hash);
}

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

static bool apply_invitation(struct admissions *admissions, const Wire__Invitation *record)
{
    if (record->secret_hash.len != sizeof(struct digest))
        return false;
    struct invitation *invitation = alloc_zeroed(1, sizeof *invitation);
    memcpy(&invitation->secret_hash, record->secret_hash.data, record->secret_hash.len);
    invitation->role = record->for_user ? LINK_USER : LINK_WORKER;
    invitation->uses = record->uses;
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
    struct enrolled_node *enrolled = alloc_zeroed(1, sizeof *enrolled);
    enrolled->node = (struct gateway_node){.id = record->id, .role = invitation->role};
    snprintf(enrolled->node.name, sizeof enrolled->node.name, "%s", record->name);
    memcpy(&enrolled->key_hash, record->key_hash.data, record->key_hash.len);
    deque_push_back(&admissions->nodes, enrolled);
    map_put(&admissions->by_id, record->id, enrolled);
    map_put(&admissions->by_key, index_of(&enrolled->key_hash), enrolled);
    map_put(&admissions->by_name, index_of_name(enrolled->node.name), enrolled);
    return true;
}

static bool apply_revocation(struct admissions *admissions, uint64_t id)
{
    struct gateway_node *node = map_get(&admissions->by_id, id);
    if (!node)
        return false;
    node->revoked = true;
    map_take(&admissions->by_name, index_of_name(node->name));
    return true;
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
    default:
        return false;
    }
}

#define CHANGE(KIND, field, body)                                                                  \
    (&(Wire__AdmissionChange){PROTOBUF_C_MESSAGE_INIT(&wire__admission_change__descriptor),        \
                              .body_case = WIRE__ADMISSION_CHANGE__BODY_##KIND, .field = (body)})

static void make_change(struct admissions *admissions, const Wire__AdmissionChange *change)
{
    const bool applied = admissions_apply(admissions, change);
    assert(applied);
    (void)applied;
    admissions->changed(admissions->context, change);
}

static ProtobufCBinaryData bytes_of(const struct digest *hash)
{
    return (ProtobufCBinaryData){.len = sizeof *hash, .data = (uint8_t *)hash->bytes};
}

void admissions_free(struct admissions *admissions)
{
    map_free(&admissions->invitations, free);
    map_free(&admissions->by_id, NULL);
    map_free(&admissions->by_key, NULL);
    map_free(&admissions->by_name, NULL);
    deque_free(&admissions->nodes, free);
}

bool admissions_invite(struct admissions *admissions, struct digest secret_hash,
                       enum link_role role, uint32_t uses, uint64_t expires_unix_s,
                       struct error *error)
{
    if (role == LINK_COORDINATOR)
        return fail(error, "a token is for a worker or a user");
    if (admissions->invitations.count >= GATEWAY_MAX_INVITATIONS)
        return fail(error, "this pool has issued its limit of %d tokens", GATEWAY_MAX_INVITATIONS);
    Wire__Invitation record = WIRE__INVITATION__INIT;
    record.secret_hash = bytes_of(&secret_hash);
    record.for_user = role == LINK_USER;
    record.uses = uses;
    record.expires_unix_s = expires_unix_s;
    make_change(admissions, CHANGE(INVITATION, invitation, &record));
    return true;
}

static bool check_usable(const struct admissions *admissions, const struct invitation *invitation,
                         uint64_t now_unix_s, struct error *error)
{
    if (invitation->uses && invitation->spent >= invitation->uses)
        return fail(error, "the token is already used up: get another from `muster invite`");
    if (invitation->expires_unix_s && now_unix_s >= invitation->expires_unix_s)
        return fail(error, "the token has expired: get another from `muster invite`");
    if (admissions->nodes.count >= GATEWAY_MAX_NODES)
        return fail(error, "this pool has enrolled its limit of %d nodes", GATEWAY_MAX_NODES);
    return true;
}

static bool is_taken(const struct admissions *admissions, const char *name)
{
    return strcmp(name, admissions->reserved_name) == 0 ||
           map_get(&admissions->by_name, index_of_name(name));
}

static bool choose_name(const struct admissions *admissions,
                        const struct admissions_request *request,
                        char name[LINK_MAX_NAME_BYTES + 1], struct error *error)
{
    enum { MAX_STEM_BYTES = LINK_MAX_NAME_BYTES - sizeof "-4294967295" };
    snprintf(name, LINK_MAX_NAME_BYTES + 1, "%s", request->name);
    for (uint32_t suffix = 2; is_taken(admissions, name); suffix++) {
        if (!request->name_is_default)
            return fail(error, "the name %s is taken: choose another, or revoke that node", name);
        snprintf(name, LINK_MAX_NAME_BYTES + 1, "%.*s-%" PRIu32, MAX_STEM_BYTES, request->name,
                 suffix);
    }
    return true;
}

static const struct gateway_node *add_node(struct admissions *admissions,
                                           const struct admissions_request *request,
                                           struct error *error)
{
    char name[LINK_MAX_NAME_BYTES + 1];
    if (!choose_name(admissions, request, name, error))
        return NULL;
    Wire__Enrolment record = WIRE__ENROLMENT__INIT;
    record.id = request->new_id;
    record.name = name;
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
    if (!invitation) {
        error_format(error, "this pool did not issue the token");
        return NULL;
    }
    if (request->as_user && invitation->role != LINK_USER) {
        error_format(error, "that token is a worker's, which may not submit or read jobs; "
                            "`muster invite --role user` prints a user's");
        return NULL;
    }
    if (!peer_check_name(request->name, error))
        return NULL;
    const struct gateway_node *node = find_key(admissions, &request->key_hash);
    if (node && !node->revoked && node->role == invitation->role) {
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
    if (!node)
        return add_node(admissions, request, error);
    /* Whoever stole a revoked key must not inherit its successor's certificate. */
    *needs_new_key = true;
    error_format(error, "the key of %s cannot be enrolled again", node->name);
    return NULL;
}

const struct gateway_node *admissions_revoke(struct admissions *admissions, const char *name,
                                             struct error *error)
{
    if (!peer_check_name(name, error))
        return NULL;
    const struct gateway_node *node = map_get(&admissions->by_name, index_of_name(name));
    if (!node) {
        error_format(error, "no enrolled node is named %s", name);
        return NULL;
    }
    make_change(admissions, CHANGE(REVOKED, revoked, node->id));
    return node;
}
