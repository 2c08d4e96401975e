/* Memory for many small objects that are all given up at once. Effects and unpacked messages live
 * in an arena, because taking from one costs a few instructions and emptying it costs the same
 * however much it holds. A zeroed arena is empty. It must not be moved once it has been used. */
#pragma once

#include "base/alloc.h"

#include <obstack.h>

struct arena {
    struct obstack stack;
    void *bottom; /* NULL until the first use */
};

/* The memory is aligned for any type, and lasts until the arena is cleared. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *memory, size_t size);
void arena_clear(struct arena *arena);
void arena_free(struct arena *arena);
