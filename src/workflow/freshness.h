/* Decides whether a task is current, which means that it need not run. It is if each of its outputs
 * is on the disk as a task with the same fingerprint left it. In any doubt it is not. */
#pragma once

#include "workflow/task_plan.h"

/* Lists the outputs of a task that has its command, and sets its cause. It fails if the user has
 * edited one, unless the stage is forced. */
bool freshness_examine(struct task_plan *plan, struct task *task, struct error *error);
/* For a task that is ready. */
bool freshness_is_current(const struct task_plan *plan, const struct task *task);
/* Appends why a task that is not current runs. False if it only may, since that depends on what an
 * earlier task makes. */
bool freshness_explain(struct task_plan *plan, const struct task *task, struct buffer *reason);
/* Records that the task has made its outputs, as their listings now have them. */
void freshness_record(struct task_plan *plan, const struct task *task);

/* Stands for the command and the standard input in a fingerprint. */
struct recipe {
    uint8_t command[STORE_HASH_BYTES];
    uint8_t input[STORE_HASH_BYTES];
};

struct recipe freshness_recipe(const struct task *task);
/* The file that the task reads as standard input, or NULL. */
const Wire__File *freshness_standard_input(const struct task *task);
/* What the input holds, once that is known. */
struct listing freshness_listing(const struct task_input *input);
/* Sets the task's printed from the disk. */
bool freshness_find_printed(struct task_plan *plan, struct task *task, struct error *error);
