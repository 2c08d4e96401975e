/* Who has been invited to a pool, enrolled in it and revoked. Each change is durable first. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "link/digest.h"
#include "link/gateway.h"
#include "link/journal.h"

struct roster {
    struct journal journal;
    char reserved_name[LINK_MAX_NAME_BYTES + 1];
    struct map invitations; /* by the secret's hash */
    struct deque nodes;
    struct map by_id;
    struct map by_key;
    struct map by_name; /* those not revoked */
};

struct roster_request {
    struct digest secret_hash;
    struct digest key_hash;
    const char *name;
    bool name_is_default;
    bool as_user;
};

/* Close it after a failure too. */
bool roster_open(struct roster *roster, const char *directory, const char *reserved_name,
                 struct error *error);
void roster_close(struct roster *roster);

bool roster_invite(struct roster *roster, struct digest secret_hash, enum link_role role,
                   uint32_t uses, uint64_t expires_unix_s, struct error *error);
/* A key that is already enrolled gets its node again, and spends nothing. NULL on refusal. */
const struct gateway_node *roster_enrol(struct roster *roster, const struct roster_request *request,
                                        uint64_t now_unix_s, bool *needs_new_key,
                                        struct error *error);
const struct gateway_node *roster_revoke(struct roster *roster, const char *name,
                                         struct error *error);
