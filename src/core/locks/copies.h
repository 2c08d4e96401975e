/* A set of replicated values that holds the latest known version of each, within a limit on its
 * size. A voter keeps its copies in one, and the coordinator gathers the values of a roster that
 * ends in another. */
#pragma once

#include "base/alloc.h"
#include "base/names.h"
#include "wire/lock_request.h"

#include <stdbool.h>

struct copies {
    struct names values;
    size_t bytes;
};

bool copies_are_full(const struct copies *copies);
/* True if the value was later than the copy, which it has replaced. */
bool copies_merge(struct copies *copies, const Wire__Value *value);
/* For the caller to free, without the values. */
NEVER_NULL Wire__Value **copies_list(const struct copies *copies);
void copies_free(struct copies *copies);
