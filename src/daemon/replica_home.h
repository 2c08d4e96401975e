/* The files that make a home one of several coordinators' (client/home.h): how a newcomer gets them
 * for its token, and how the pool's first coordinator makes its own. The log comes last, so a home
 * that has it has the rest. */
#pragma once

#include "ledger/ledger.h"
#include "link/credentials.h"

struct replica_home {
    uint64_t id;
    char *name;
    struct credentials authority; /* with the addresses that it last knew */
};

/* A home that is of that token's pool already stays as it is. name may be NULL. */
bool replica_home_join(const char *directory, struct ledger *ledger, const char *token,
                       const char *name, struct error *error);
/* Nothing else may be using the ledger or the voter log. */
bool replica_home_found(const char *directory, struct ledger *ledger, const char *name,
                        const char *description, const struct words *addresses,
                        struct error *error);
/* The home needs replica_home_free() even after a failure. */
bool replica_home_read(struct replica_home *home, const char *directory, struct error *error);
void replica_home_learn(const struct replica_home *home, const char *directory,
                        const Wire__Coordinators *coordinators, const char *first);
/* Once the pool has gone on without it, its commands no longer reach the pool. */
void replica_home_log_out(const char *directory);
void replica_home_free(struct replica_home *home);
