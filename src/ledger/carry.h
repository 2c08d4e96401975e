/* Readies a past job to be continued. */
#pragma once

#include "ledger/ledger.h"

/* Copies job source_job of the ledger at source_path, as job. */
bool carry_copy(struct ledger *ledger, uint64_t job, const char *source_path, uint64_t source_job,
                struct error *error);
/* Drops the tasks that never finished, since the new list brings them again, and with
 * drop_failures those that failed. Their attempts stay on record. */
bool carry_reopen(struct ledger *ledger, uint64_t job, bool drop_failures, struct error *error);
