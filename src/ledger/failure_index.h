/* Counts a job's failures by cause, and its dissenting votes by node, in the transaction that
 * records each result. The views list the groups from here, and so never have to read every
 * task. A plain success writes nothing. Failures of SQLite stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

enum {
    FAILURE_INDEX_MAX_CAUSES = 200,  /* of one job or stage; the rest share a group */
    FAILURE_INDEX_MAX_GROUPS = 1000, /* that are listed: of failures, and as many of disputes */
    FAILURE_INDEX_GROUPS_WITH_EXAMPLES = 12,
    FAILURE_INDEX_EXAMPLES = 3,
    FAILURE_INDEX_SHOWN_BYTES = 2000,
};

/* For each result that is accepted. */
void failure_index_record(struct sql *sql, uint64_t job, const Wire__Result *result);
void failure_index_forget_task(struct sql *sql, uint64_t job, uint64_t task);
/* Before the job's failed tasks are dropped, or made to wait again. */
void failure_index_forget_failed(struct sql *sql, uint64_t job);
/* Of the failed tasks of a job and its stages, those that are BLOCKED or CANCELLED. */
uint64_t failure_index_count(struct sql *sql, uint64_t job, Wire__Result__Cause cause);
/* Deadlocks and dissents, over all of a job's stages. */
uint64_t failure_index_count_disputes(struct sql *sql, const Wire__JobView *job);

/* Adds the groups of the page's job, the largest first. */
void failure_index_list(struct sql *sql, Wire__Response *page);
