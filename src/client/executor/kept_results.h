/* Keeps the results of a named executor that has no pool, by their recipes, as a pool's ledger
 * would. They are in the home, in a directory for the name.
 *
 * Each run appends to a file of its own, so runs need no lock to write, also on a shared file
 * system. A record is a recipe, a size, the value and a checksum. One that is cut short or damaged
 * counts as absent.
 *
 * When its program dies, a run finishes the tasks that have begun. The next run waits for that
 * before it runs anything, so no task runs twice. */
#pragma once

#include "base/error.h"
#include "store/store.h"
#include "wire/task.pb-c.h"

struct kept_results;

/* Large values that later tasks read are copied to the scratch directory. NULL after a failure. */
struct kept_results *kept_results_open(const char *name, const char *scratch, struct error *error);

/* For the thread that reads the tasks; it may block. If the task's result is kept, this marks the
 * task as current. Otherwise it gives it the values of its predecessors that were. What it puts in
 * the spec lasts until the next call. */
bool kept_results_apply(struct kept_results *kept, uint64_t seq, Wire__TaskSpec *spec,
                        struct error *error);

/* For the thread that writes the results. The first is for a task that was marked. */
const Wire__Output *kept_results_value(struct kept_results *kept, uint64_t seq);
bool kept_results_add(struct kept_results *kept, ProtobufCBinaryData recipe, struct store *store,
                      const Wire__Output *value, struct error *error);
bool kept_results_flush(struct kept_results *kept, struct error *error);

/* The program has died, so later runs must wait until this process has ended. */
void kept_results_announce_end(const struct kept_results *kept);
/* Takes NULL. */
void kept_results_close(struct kept_results *kept);
