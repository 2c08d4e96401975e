/* Brings the tasks of a past job in stages up to date, inside the caller's transaction.
 *
 * A family is a stage with tasks of its own, which comes first, and the stages that descend from it
 * by `each`. Its tasks of one id follow from each other, so they move or start over together.
 * Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"
#include "wire/validate.h"

struct relist_family {
    struct sql *sql;
    uint64_t jobs[VALIDATE_MAX_STAGES];
    size_t count;
};

struct relist_outcome {
    bool changed;     /* the list is not the old one */
    uint64_t dropped; /* finished tasks that the new list lacks */
};

/* Before any of the others. */
void relist_prepare(struct sql *sql);

/* A new list replaces the old between these two, by relist_offer(). A task keeps its results, and
 * those that follow from it, if the new list has its arguments, and with by_place at its old id. */
void relist_begin(const struct relist_family *family);
void relist_offer(const struct relist_family *family, const Wire__Offer *offer);
struct relist_outcome relist_end(const struct relist_family *family, bool by_place);

/* Picks the task of that id, or with 0 every task, for relist_redo(). */
void relist_pick(const struct relist_family *family, uint64_t task);
/* Makes the picked tasks wait again, and drops all that followed from them. */
void relist_redo(const struct relist_family *family);
/* Drops every task, so that a stage's lines are cut again. */
void relist_clear(const struct relist_family *family);
/* After a change: counts the tasks, and leaves the stages for a retry to take up. */
void relist_reopen(const struct relist_family *family);
