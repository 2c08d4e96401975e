/* The terms on which a program gets locks and values, and the checks of wire/locks.proto. */
#pragma once

#include "base/error.h"
#include "wire/locks.pb-c.h"

enum {
    PLEA_REPEAT_MS = 2000,
    /* Voters count a lease from when they hear a plea, and its holder from when it spoke. */
    PLEA_LEASE_MS = 15000,
    /* The holder gives up sooner, which leaves time to stop and room for its clock to drift. */
    PLEA_TRUST_MS = 12000,
    PLEA_MAX_NAME_BYTES = 200,
    PLEA_MAX_VALUE_BYTES = 4096,
    PLEA_MAX_SEATS = 1000000,
    PLEA_MAX_VOTERS = 1 << 16,
};

bool plea_check_name(const char *name, struct error *error);
bool plea_vet(const Wire__Plea *plea, struct error *error);
bool plea_vet_poll(const Wire__Poll *poll, struct error *error);

/* Negative if one is the earlier. NULL is before all. */
int plea_compare_values(const Wire__Value *one, const Wire__Value *other);
/* A version that is higher for a better number, and the way back. The number is no NaN. */
uint64_t plea_version_of(Wire__Value__Kind kind, double number);
double plea_number_of(const Wire__Value *value);
