/* What a user is told of the nodes that lost a vote. */
#pragma once

#include "base/buffer.h"
#include "wire/task.pb-c.h"

/* Appends a line, if any node dissented. */
void dissent_describe(const Wire__Result *result, uint64_t seq, struct buffer *text);
