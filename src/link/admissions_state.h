/* The records of admissions.h. They are shared by admissions.c, which admits, and admissions_age.c,
 * which forgets. */
#pragma once

#include "link/admissions.h"

#include <string.h>

struct invitation {
    struct digest secret_hash;
    enum link_role role;
    uint32_t uses;
    uint32_t spent;
    uint32_t holders; /* of those uses, the ones whose nodes are not forgotten */
    uint64_t expires_unix_s;
    uint64_t useless_ms; /* for how long it has admitted no newcomer */
    bool withdrawn;
    char name[LINK_MAX_NAME_BYTES + 1];
};

struct enrolled_node {
    struct gateway_node node; /* first, so that a pointer to either is one to both */
    struct digest key_hash;
    struct invitation *invitation;
};

#define CHANGE(KIND, field, body)                                                                  \
    (&(Wire__AdmissionChange){PROTOBUF_C_MESSAGE_INIT(&wire__admission_change__descriptor),        \
                              .body_case = WIRE__ADMISSION_CHANGE__BODY_##KIND, .field = (body)})

static inline uint64_t index_of(const void *hash)
{
    uint64_t index;
    memcpy(&index, hash, sizeof index);
    return index;
}

static inline uint64_t index_of_name(const char *name)
{
    const struct digest hash = digest_of(name, strlen(name));
    return index_of(&hash);
}

static inline ProtobufCBinaryData bytes_of(const struct digest *hash)
{
    return (ProtobufCBinaryData){.len = sizeof *hash, .data = (uint8_t *)hash->bytes};
}

/* Why it admits no newcomer, or NULL. */
const char *admissions_why_useless(const struct invitation *invitation, uint64_t now_unix_s);
