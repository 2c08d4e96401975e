/* Writes a workflow's plan for people and programs, for --dry-run and --graph. */
#pragma once

#include "workflow/task_plan.h"

/* Appends each of these tasks that is not current, with its reason, and then each stage whose tasks
 * cannot be known without running others. */
void plan_view_list(struct task_plan *plan, const struct deque *tasks, bool as_json,
                    struct buffer *text);
/* Appends the stages as Graphviz DOT. */
void plan_view_draw(struct task_plan *plan, struct buffer *text);
