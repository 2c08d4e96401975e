/* Finds where this home's locks and values are kept, for a caller that is about to open a lock
 * client. It only looks at the home, and connects to nothing. */
#pragma once

#include "lock/lock_client.h"

/* This host's node, else the home's pool, even if that is down; else, or if local, this machine.
 * The caller frees the directory. */
bool lock_endpoint_find(struct lock_endpoint *lock_endpoint, bool local, struct error *error);
