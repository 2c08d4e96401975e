/* Reads back what a coordinator needs from its ledger: the unfinished jobs and the members when
 * it starts, and later the waiting tasks that did not fit in memory. Failures stick in sql. */
#pragma once

#include "ledger/ledger.h"
#include "wire/message.h"

/* Records a new start under that random id, within the caller's transaction. */
void recover_record_start(struct sql *sql, uint64_t start);
/* Records a new start durably, unless its id is 0 because that is done. The caller frees the
 * result. */
Wire__Recovery *recover_pool(struct ledger *ledger, uint64_t start, uint64_t unix_us,
                             struct error *error);
/* NULL unless the job exists and has not ended. The caller frees it. */
Wire__Unfinished *recover_job(struct sql *sql, uint64_t job);
/* The caller frees it. */
Wire__Loaded *recover_tasks(struct sql *sql, const Wire__Load *load);
/* Lists the failed tasks between those ids in the answer. */
void recover_failed(struct sql *sql, uint64_t after_task, uint64_t last_task, Wire__Loaded *loaded);
#define RECOVER_TASK_COLUMNS "rest, task.id, count, seq, args"
/* The task or the range of a row that begins with those columns. The caller frees it. */
Wire__Task *recover_task(struct sql *sql, sqlite3_stmt *row, uint64_t job);
/* The first column of each row, for a list in a message. */
uint64_t *recover_numbers(struct sql *sql, sqlite3_stmt *rows, size_t *count);
/* NULL, and a failure in sql, if the column holds no such message. */
void *recover_column(struct sql *sql, sqlite3_stmt *row, int column,
                     const ProtobufCMessageDescriptor *kind);

/* NULL if the job has never been steered. */
Wire__Steering *recover_steering(struct sql *sql, uint64_t job);
/* As recover_task(), for its next attempt. */
#define RECOVER_WAITING_COLUMNS RECOVER_TASK_COLUMNS ", attempts, failures, losses"
Wire__Task *recover_waiting_task(struct sql *sql, sqlite3_stmt *row, uint64_t job);
