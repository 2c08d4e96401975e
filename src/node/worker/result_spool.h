/* Keeps on disk the results that the coordinator has not yet acknowledged, so that they outlast
 * the worker's process. The node calls it for EFFECT_KEEP and EFFECT_RELEASE. Most results are
 * acknowledged within a commit or two, and are never written. One that cannot be written stays
 * in memory, and is tried again. One that is damaged on disk is dropped, so its task runs again. */
#pragma once

#include "base/error.h"
#include "wire/task.pb-c.h"

#include <uv.h>

struct result_spool;

typedef void result_spool_warn(void *context, const char *text);

struct result_spool *result_spool_open(uv_loop_t *loop, const char *path, result_spool_warn *warn,
                                       void *context, struct error *error);
/* Visits each result that it holds. One for which visit returns false is dropped. */
void result_spool_replay(struct result_spool *spool,
                         bool (*visit)(void *context, const Wire__Result *result), void *context);
void result_spool_keep(struct result_spool *spool, const Wire__Result *result);
void result_spool_drop(struct result_spool *spool, uint64_t lease);
/* Writes what has not been written. */
void result_spool_flush(struct result_spool *spool);
/* After its loop is closed. */
void result_spool_free(struct result_spool *spool);
