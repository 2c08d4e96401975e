/* Describes a workflow's task to the engine, as a task of a graph. An input goes by its hash if it
 * is in the job's directory, and by its predecessor's number if that runs in the same job, so that
 * it can pass from worker to worker. */
#pragma once

#include "workflow/task_plan.h"

/* The item points into the arena and into the plan. */
bool task_offer_write(const struct task_plan *plan, const struct task *task, struct arena *arena,
                      struct source_task *item, struct error *error);
