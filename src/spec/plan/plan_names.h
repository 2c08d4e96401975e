/* Matches the names in a run's braces, such as {sample}, to the columns of its input. The planner
 * calls it, so that a missing column is an error before any task starts. */
#pragma once

#include "spec/plan/plan.h"

/* Before the input is opened, notes in the feed's options which names the run uses. */
bool plan_names_gather(struct options *options, struct error *error);
/* Once the plan's templates are compiled, fails if one needs a column that the input lacks, and
 * warns of other braces that look like a mistake. */
bool plan_names_check(const struct plan *plan, struct error *error);
