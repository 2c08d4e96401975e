/* What a replica knows of the pool's coordinators, in a form that another thread can keep. */
#pragma once

#include "replica/replica.h"
#include "wire/link.pb-c.h"

struct replica_view {
    uint64_t self;
    uint64_t generation;
    uint64_t leader; /* 0 if it hears none */
    bool leads;
    bool is_full; /* as replica_pool_is_full() */
    struct replica_member members[REPLICA_MAX_MEMBERS];
    size_t count;
};

/* The first points into the replica. A copy owns its texts, and is to be freed. */
void replica_view_of(struct replica_view *view, const struct replica *replica);
void replica_view_copy(struct replica_view *copy, const struct replica_view *view);
void replica_view_free(struct replica_view *view);
bool replica_view_equal(const struct replica_view *one, const struct replica_view *other);
/* NULL if it is no member. */
const struct replica_member *replica_view_find(const struct replica_view *view, uint64_t id);

/* The caller frees what these return. */
/* Word 0 is the name, and the others are addresses. NULL past the last. */
char *replica_view_word(const struct replica_member *member, size_t index);
/* The members' addresses, as many as fit in a gateway's answer. */
NEVER_NULL Wire__Coordinators *replica_view_coordinators(const struct replica_view *view);
/* Why a node that reaches only this coordinator gets no further. */
NEVER_NULL char *replica_view_excuse(const struct replica_view *view);
