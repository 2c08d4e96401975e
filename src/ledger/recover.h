/* Reads back what a coordinator needs from its ledger: the unfinished jobs and the members when
 * it starts, and later the waiting tasks that did not fit in memory. Failures stick in sql. */
#pragma once

#include "ledger/ledger.h"
#include "wire/message.h"

/* Records a new start durably, under that random id. The caller frees the result. */
Wire__Recovery *recover_pool(struct ledger *ledger, uint64_t start, uint64_t unix_us,
                             struct error *error);
/* NULL unless the job exists and has not ended. The caller frees it. */
Wire__Unfinished *recover_job(struct sql *sql, uint64_t job);
/* The caller frees it. */
Wire__Loaded *recover_tasks(struct sql *sql, const Wire__Load *load);
/* NULL, and a failure in sql, if the column holds no such message. */
void *recover_column(struct sql *sql, sqlite3_stmt *row, int column,
                     const ProtobufCMessageDescriptor *kind);
