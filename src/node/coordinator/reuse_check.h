/* Keeps the core from reusing a result whose files the store has lost, so that the task runs again
 * instead. A file may have to be hashed, so the ledger's answer goes by way of libuv's pool. */
#pragma once

#include "node/node.h"
#include "wire/write.pb-c.h"

/* Raises EVENT_LOADED for the answer: at once, unless it has results to reuse that name blobs. */
void reuse_check_pass(struct node *node, const Wire__Loaded *loaded);
