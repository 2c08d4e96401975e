/* The time limits and size limits of the pool's locks and values, and the checks of the messages
 * in wire/locks.proto. Clients and voters both use it, since a lease is safe only if they agree
 * on these times. */
#pragma once

#include "base/error.h"
#include "wire/locks.pb-c.h"

enum {
    LOCK_REQUEST_REPEAT_MS = 2000,
    /* Voters count a lease from when they receive a request, and its holder from when it sent it.
     */
    LOCK_REQUEST_LEASE_MS = 15000,
    /* The holder gives up sooner, which leaves time to stop and room for its clock to drift. */
    LOCK_REQUEST_TRUST_MS = 12000,
    LOCK_REQUEST_MAX_NAME_BYTES = 200,
    LOCK_REQUEST_MAX_VALUE_BYTES = 4096,
    LOCK_REQUEST_MAX_SEATS = 1000000,
    LOCK_REQUEST_MAX_VOTERS = 1 << 16,
};

bool lock_request_check_name(const char *name, struct error *error);
bool lock_request_validate(const Wire__LockRequest *lock_request, struct error *error);
bool lock_request_validate_poll(const Wire__Poll *poll, struct error *error);

/* Negative if one is the earlier value. NULL is earlier than any value. */
int lock_request_compare_values(const Wire__Value *one, const Wire__Value *other);
/* A version that is higher for a better number, and the way back. The number is no NaN. */
uint64_t lock_request_version_of(Wire__Value__Kind kind, double number);
double lock_request_number_of(const Wire__Value *value);
