/* A worker's unsettled results on disk, so that they outlast its process.
 * Most are settled within a commit or two, and are never written. One that cannot be written stays
 * in memory, and is tried again. One that is damaged on disk is dropped, so its task runs again. */
#pragma once

#include "base/error.h"
#include "wire/task.pb-c.h"

#include <uv.h>

struct pocket;

typedef void pocket_warn(void *context, const char *text);

struct pocket *pocket_open(uv_loop_t *loop, const char *path, pocket_warn *warn, void *context,
                           struct error *error);
/* Visits each result that it holds. One for which visit returns false is dropped. */
void pocket_replay(struct pocket *pocket, bool (*visit)(void *context, const Wire__Result *result),
                   void *context);
void pocket_keep(struct pocket *pocket, const Wire__Result *result);
void pocket_drop(struct pocket *pocket, uint64_t lease);
/* Writes what has not been written. */
void pocket_flush(struct pocket *pocket);
/* After its loop is closed. */
void pocket_free(struct pocket *pocket);
