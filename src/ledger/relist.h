/* Changes the tasks of a stage that has ended, as an amendment from a resume asks. The client has
 * decided what is still right (cli/run/stage_resume.h); apply_amendment() calls this to write it.
 *
 * A family is a stage with tasks of its own, and the stages that descend from it by `each`. Its
 * tasks of one id follow from each other, so they move, start over or go together. An amendment
 * that is applied twice has the effect of one. Failures stick in the transaction's sql. */
#pragma once

#include "ledger/apply_state.h"

/* Leaves each changed stage stopped, so that a retry or a reopening takes it up. */
void relist_apply(struct transaction *transaction, const Wire__Offer *offer,
                  const Wire__Stage *stage);
/* Deletes a task of any job with all that is recorded of it, and corrects the job's counts. */
void relist_delete_task(struct transaction *transaction, uint64_t job, uint64_t task);
