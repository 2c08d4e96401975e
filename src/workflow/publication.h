/* Puts the outputs of a task that has succeeded into the job's directory. Each is copied to a draft
 * and then renamed, so its name never shows a part of it. An output whose bytes are the same as
 * before is not touched. What stands in its place and was not made by a task is never lost: it is
 * moved to the record's folder, and the user is told.
 *
 * The three steps come in order. The second may take long, and needs nothing of the plan. */
#pragma once

#include "workflow/task_plan.h"

struct publication {
    struct task *task;
    struct store *store; /* has the result's blobs, pinned */
    struct publication_output *outputs;
};

/* It fails if the result has other files than the task's outputs. The publication needs
 * publication_free() even then. */
bool publication_plan(struct publication *publication, struct task_plan *plan,
                      const Wire__Result *result, struct error *error);
bool publication_draft(struct publication *publication, struct error *error);
/* Records the outputs, and gives them their names. */
bool publication_commit(struct publication *publication, struct task_plan *plan,
                        struct error *error);
void publication_free(struct publication *publication);
