/* Keeps the blocks of a stream in memory until their tasks end, where the guardian can read them.
 * They share one anonymous file, so any number of them costs one descriptor. */
#pragma once

#include "base/map.h"
#include "input/sources/blocks.h"
#include "wire/task.pb-c.h"

#include <pthread.h>

struct block_buffer {
    pthread_mutex_t *lock; /* its user's, over parts and holds_bodies */
    struct map parts;      /* by task */
    bool holds_bodies;
    char *path; /* NULL until the file is made */
    int fd;
    uint64_t end;
};

/* Returns a copy of the task that has the block as its input. The caller lacks the lock. */
Wire__Task *block_buffer_block(struct block_buffer *block_buffer, const Wire__Task *task,
                               const struct block *block, struct error *error);
/* The caller holds the lock. */
void block_buffer_release(struct block_buffer *block_buffer, uint64_t task);
void block_buffer_free(struct block_buffer *block_buffer);
