/* A worker's unsettled results on disk, so that they outlast its process.
 * Most are settled within a commit or two, and are never written. */
#pragma once

#include "base/error.h"
#include "wire/task.pb-c.h"

#include <uv.h>

struct journal;

struct journal *journal_open(uv_loop_t *loop, const char *path, struct error *error);
/* Visits each result that it holds. One for which visit returns false is dropped. */
void journal_replay(struct journal *journal,
                    bool (*visit)(void *context, const Wire__Result *result), void *context);
void journal_keep(struct journal *journal, const Wire__Result *result);
void journal_drop(struct journal *journal, uint64_t lease);
/* Writes what has not been written. A failure costs only running those tasks again. */
void journal_flush(struct journal *journal);
/* After its loop is closed. */
void journal_free(struct journal *journal);
