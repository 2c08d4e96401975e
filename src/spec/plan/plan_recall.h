/* The steps that all ways of resuming share, whether the past is in a local ledger, a job log or a
 * pool. They are called while a run is planned, before its source gives a task. */
#pragma once

#include "spec/plan/plan.h"

/* Gives the plan's source an empty history for source_remember(), and tells it which files a
 * finished task must still have. */
bool plan_recall(struct plan *plan, struct error *error);
/* Gives the plan the token of the job that it continues, and so the same order under --shuf. The
 * caller has not yet read from the source. */
void plan_recall_token(struct plan *plan, const Wire__Job *past);
/* Whether a name of the header stands over another column than it did in the past job. The same
 * arguments then make other commands, so none of that job's results holds. */
bool plan_recall_names_moved(const struct plan *plan, const Wire__Job *past);
