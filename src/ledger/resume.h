/* Readies a past job to be continued. */
#pragma once

#include "base/buffer.h"
#include "ledger/ledger.h"

/* Copies job source_job of the ledger at source_path, as job. */
bool resume_copy(struct ledger *ledger, uint64_t job, const char *source_path, uint64_t source_job,
                 struct error *error);
/* Drops the tasks that the new list brings again: those that never finished, those whose uint64_t
 * ids are in lapsed, and with drop_failures those that failed. Their attempts stay on record. */
bool resume_reopen(struct ledger *ledger, uint64_t job, bool drop_failures,
                   const struct buffer *lapsed, struct error *error);
