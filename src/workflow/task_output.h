/* Shows what a workflow's tasks print, as for any job file: every stage's standard error, and the
 * last stage's standard output in input order. It also names each task that fails. One thread at a
 * time may call it, and it reads only what never changes in a task that has been offered. */
#pragma once

#include "client/output/reorder_buffer.h"
#include "workflow/task_plan.h"

/* Zeroed but for last, it is ready. */
struct task_output {
    const struct workflow_stage *last;
    struct reorder_buffer early; /* the last stage's results, by their numbers in that stage */
    uint64_t failures;
};

/* Copies one output of a result, which may be NULL, to a file. An empty one leaves no file. */
bool task_output_save(struct store *store, const Wire__Output *output, const char *path,
                      struct error *error);
/* run is the presenter of the whole job. is_repeat says that the task has had a result before. */
bool task_output_show(struct task_output *output, struct presenter *run, const struct task *task,
                      const Wire__Result *result, bool is_repeat, struct error *error);
/* Shows what has waited for a task that never ran, and frees it. */
bool task_output_finish(struct task_output *output, struct error *error);
