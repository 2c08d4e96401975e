#include "base/arena.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 16 << 10 };

static void *allocate_chunk(long size)
{
    return alloc_resize(NULL, (size_t)size, 1);
}

/* The library's macros cast and compute in ways that strict warnings refuse. */
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
/* They also align a pointer by its distance from NULL. */
#define ALIGNS_FROM_NULL __attribute__((no_sanitize("pointer-overflow")))
/* NOLINTBEGIN(performance-no-int-to-ptr) */

ALIGNS_FROM_NULL void *arena_allocate(struct arena *arena, size_t size)
{
    if (!arena->bottom) {
        obstack_specify_allocation(&arena->stack, CHUNK_BYTES, 0, allocate_chunk, free);
        arena->bottom = obstack_alloc(&arena->stack, 1);
    }
    void *memory = obstack_alloc(&arena->stack, size);
    assert(memory);
    return memory;
}

void *arena_copy(struct arena *arena, const void *memory, size_t size)
{
    return memcpy(arena_allocate(arena, size), memory, size);
}

ALIGNS_FROM_NULL void arena_clear(struct arena *arena)
{
    if (!arena->bottom)
        return;
    obstack_free(&arena->stack, arena->bottom);
    arena->bottom = obstack_alloc(&arena->stack, 1);
}

void arena_free(struct arena *arena)
{
    if (arena->bottom)
        obstack_free(&arena->stack, NULL);
    arena->bottom = NULL;
}

/* NOLINTEND(performance-no-int-to-ptr) */
