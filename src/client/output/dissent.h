/* Words what a user is told of the nodes whose answer to a task was set aside. Everything that
 * prints results uses it, so the sentence is the same everywhere. */
#pragma once

#include "base/buffer.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

static inline bool dissent_is_due(const Wire__Result *result)
{
    return result->n_dissenters || result->n_broken_hosts;
}

/* Appends a line, if any node dissented or was taken for broken. */
void dissent_describe(const Wire__Result *result, uint64_t seq, struct buffer *text);
