/* Takes a snapshot of one task of a pool's job for the live views: its attempts, and the end of
 * what it has printed, whether it runs or has ended. src/web/types.js documents the JSON, in which
 * every string has been sanitized. A task view remembers its place in the last task, so that a
 * refresh reads little. A zeroed one is ready. */
#pragma once

#include "view/view_source.h"

#include <jansson.h>

struct task_view {
    uint64_t job, seq, start_unix_us; /* with the stage, these name an attempt */
    uint32_t stage_index;
    uint64_t offsets[2]; /* from which its standard output and error are worth reading */
    json_t *output;      /* as last read, or NULL */
    bool is_final;
};

/* The stage is "" for the last. The caller releases the result. */
json_t *task_view_take(struct task_view *task_view, struct view_source *view_source, uint64_t job,
                       const char *stage, uint64_t seq, struct error *error);
void task_view_free(struct task_view *task_view);
