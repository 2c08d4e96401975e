/* Keeps what tasks printed in a directory, for `muster drive`. A task's answers are NAME.0, NAME.1
 * and so on, where NAME is the last part of its argument. Every call blocks. */
#pragma once

#include "store/store.h"
#include "wire/task.pb-c.h"

/* Keeps nothing of a task that failed. The store has the result's blobs, if there are any. */
bool drive_results_keep(const char *directory, struct store *store, const Wire__Task *task,
                        const Wire__Result *result, struct error *error);
/* Whether every answer is there, with the bytes that it was kept with. */
bool drive_results_has(const char *directory, const char *name);
