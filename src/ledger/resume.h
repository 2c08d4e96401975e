/* Prepares the ledger of a local run without stages so that the run can be continued. The plan
 * calls it before the node starts. Each function is one transaction. */
#pragma once

#include "base/buffer.h"
#include "ledger/ledger.h"

/* Copies job source_job of the ledger at source_path, as job. */
bool resume_copy(struct ledger *ledger, uint64_t job, const char *source_path, uint64_t source_job,
                 struct error *error);
/* Drops the tasks that the new list brings again: those that never finished, those whose uint64_t
 * ids are in incomplete, and with drop_failures those that failed. Their attempts stay on record.
 */
bool resume_reopen(struct ledger *ledger, uint64_t job, bool drop_failures,
                   const struct buffer *incomplete, struct error *error);
