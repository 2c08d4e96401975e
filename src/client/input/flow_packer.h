/* Puts what a graph's task takes from its submitter into the store, before the task is offered.
 * Files stay where they are, and whoever copies one checks its hash. The call blocks. */
#pragma once

#include "store/store.h"
#include "wire/task.pb-c.h"

/* The task is from proto_copy(), and has a Flow whose names are those of files in the directory.
 * An input that only has a name becomes entries of the task's files, and a value that is long or is
 * given by its path becomes a blob. Everything in blobs_of_task() is then pinned, also after a
 * failure. */
bool flow_packer_pack(struct store *store, const char *directory, Wire__Task *task,
                      struct error *error);
