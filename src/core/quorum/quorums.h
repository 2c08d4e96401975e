/* Finds quorums among the voters of one roster, for the locks. Any two quorums for a lock share
 * a voter, and so do any one to read and any one to write.
 *
 * Those for locks are the lines of a projective plane, and those for values are the rows and
 * columns of a grid that favours reads. With too few voters for either to survive two deaths,
 * they are majorities. */
#pragma once

#include "core/quorum/strategy.h"
#include "wire/locks.pb-c.h"

#include <stdbool.h>

enum { QUORUMS_PLANE_VOTERS = 7, QUORUMS_GRID_VOTERS = 13 };

enum quorum_kind { QUORUM_WRITE, QUORUM_READ, QUORUM_LOCK, QUORUM_KINDS };

struct quorum {
    uint64_t *voters;
    size_t count;
};

struct quorums {
    Wire__Roster *roster; /* NULL until one is known */
    uint32_t *set;        /* NULL until the strategies are laid out */
    struct strategy plane, grid;
};

typedef bool quorums_test(const void *context, uint64_t voter);

void quorums_adopt(struct quorums *quorums, const Wire__Roster *roster);
/* 0 without a roster. */
uint64_t quorums_epoch(const struct quorums *quorums);
/* Finds a quorum whose voters all pass. Each name has its own favourite, which spreads the load.
 * On success it replaces *quorum, unless that is NULL. */
bool quorums_pick(struct quorums *quorums, enum quorum_kind kind, const char *name,
                  quorums_test *passes, const void *context, struct quorum *quorum);
/* Whether those that pass hold a quorum of each kind, and so meet every quorum. */
bool quorums_is_covered(struct quorums *quorums, quorums_test *passes, const void *context);
void quorums_free(struct quorums *quorums);
