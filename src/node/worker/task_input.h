/* Lays out one attempt's standard input, as the parts that the guardian feeds to it in turn: the
 * task's own block, and then the values of its Flow. A zeroed struct task_input is empty. */
#pragma once

#include "base/words.h"
#include "store/store.h"
#include "wire/guardian.pb-c.h"

struct task_input {
    struct words paths; /* of the parts that are blobs, in their order */
    char *joined_path;  /* of one file with all the parts, if they do not fit in an order */
    uint64_t joined_bytes;
};

/* Blocks. The task's blobs are pinned. False with errno set, to ESTALE if one of them has gone. */
bool task_input_stage(struct task_input *input, struct store *store, const Wire__Task *task,
                      struct error *error);
/* Sets the order's input. That borrows from the task, which must have been staged if it has blobs,
 * and from the result, which the caller frees. */
void *task_input_describe(const struct task_input *input, const Wire__Task *task,
                          Wire__Order *order);
void task_input_free(struct task_input *input);
