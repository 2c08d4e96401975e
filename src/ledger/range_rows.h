/* Keeps ranges (wire/range.h) in the ledger. A range is one row of task, with a count, and its
 * arguments are one row of pack, which never changes. So a row is split in a time that does not
 * depend on its size. A row of one task always has its own arguments.
 *
 * The result of a range is one row of outcome, even in a local run, and no row of attempt. It takes
 * an outcome's number for each of its tasks. Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>
#include <stdint.h>

void range_rows_add(struct sql *sql, uint64_t job, const Wire__Task *range);
/* If those tasks of a graph have a row each, makes them a range. Their needs and predecessors go.
 */
void range_rows_join(struct sql *sql, uint64_t job, uint64_t task, uint32_t count);
/* Whether the job has ever had a range. */
bool range_rows_exist(struct sql *sql, uint64_t job);
/* Splits rows, so that none holds both one of those tasks and another. */
void range_rows_isolate(struct sql *sql, uint64_t job, uint64_t task, uint32_t count);
/* Those tasks of one range, with their ids, seqs and arguments. The caller frees them. NULL, and a
 * failure in sql, if they are damaged. */
Wire__Task *range_rows_read(struct sql *sql, uint64_t job, uint64_t task, uint32_t count);
