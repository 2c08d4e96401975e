/* Queues the frames that wait to leave a link. Each link owns one. Control frames leave before
 * bulk frames, and each kind keeps its order. A zeroed backlog is empty and ready, and an empty
 * one holds no memory for frames. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"

#include <stdbool.h>

struct backlog {
    struct buffer leaving; /* its order is settled */
    size_t left_bytes;     /* of leaving */
    struct buffer control;
    struct deque bulk; /* of struct buffer, each of whole frames */
    size_t bulk_bytes;
};

void backlog_add(struct backlog *backlog, const void *message, bool bulk);
size_t backlog_size(const struct backlog *backlog);
/* The bytes to write next, of a backlog that is not empty. They stay the same until consumed. */
const char *backlog_front(struct backlog *backlog, size_t *size);
void backlog_consume(struct backlog *backlog, size_t size);
void backlog_free(struct backlog *backlog);
