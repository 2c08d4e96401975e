/* The screen of `muster top` that a job opens into: its tasks, with a search and filters, and one
 * task with its attempts and its output. A zeroed one is closed. */
#pragma once

#include "cli/top/pager.h"
#include "cli/top/panes.h"
#include "view/task_view.h"

struct task_screen {
    json_t *detail; /* of the job, as in a live view; NULL while it is closed */
    struct pager pager;
    size_t stage; /* indexes of the filters */
    size_t state;
    json_t *group; /* or NULL */
    uint64_t seq;  /* of the chosen task, or 0 */
    bool shows_task;
    struct task_view task_view;
    json_t *task;
    size_t rows_back; /* how far the output is scrolled from its end */
};

/* Opens it, or gives it the job's latest detail. */
void task_screen_set_job(struct task_screen *task_screen, json_t *detail);
/* Sets *is_searching if it should be called again at once. */
bool task_screen_refresh(struct task_screen *task_screen, struct view_source *view_source,
                         bool *is_searching, struct error *error);
/* False for a key that is not its own. Escape may close it. */
bool task_screen_handle_key(struct task_screen *task_screen, int key);
/* The chosen task as view_source_steer() takes it, or NULL. The caller frees it. */
char *task_screen_target(const struct task_screen *task_screen);
/* Adds its title to rows. The output of a task is cut so that the pane has at most that height. */
void task_screen_draw(struct task_screen *task_screen, struct screen *screen, size_t height,
                      struct words *rows, struct pane *pane);
const char *task_screen_keys(const struct task_screen *task_screen);
void task_screen_close(struct task_screen *task_screen);
