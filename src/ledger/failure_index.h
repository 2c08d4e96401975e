/* Counts a job's failures by cause, and its dissenting votes by node, in the transaction that
 * records each result. The views list the groups from here, and so never have to read every
 * task. A plain success writes nothing. Failures of SQLite stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

enum {
    FAILURE_INDEX_MAX_CAUSES = 200,  /* of one job or stage; the rest share a group */
    FAILURE_INDEX_SHOWN_GROUPS = 12, /* of failures, and as many of disputes */
    FAILURE_INDEX_EXAMPLES = 3,
    FAILURE_INDEX_SHOWN_BYTES = 2000,
};

/* For each result that is accepted. */
void failure_index_record(struct sql *sql, uint64_t job, const Wire__Result *result);
void failure_index_forget_task(struct sql *sql, uint64_t job, uint64_t task);
/* Before the job's failed tasks are dropped, or made to wait again. */
void failure_index_forget_failed(struct sql *sql, uint64_t job);
/* Of the failed tasks, those that never ran because a predecessor had failed. */
uint64_t failure_index_count_blocked(struct sql *sql, uint64_t job);
/* Deadlocks and dissents, over all of a job's stages. */
uint64_t failure_index_count_disputes(struct sql *sql, const Wire__JobView *job);

/* The caller frees the result. NULL if the blob is not at hand. */
typedef char *failure_index_locator(void *context, const Wire__Blob *blob);
/* Adds the largest groups of the page's job. locate may be NULL. */
void failure_index_list(struct sql *sql, Wire__Response *page, failure_index_locator *locate,
                        void *context);
