/* Where this home's locks and values are. */
#pragma once

#include "lock/lock_client.h"

/* This host's node, else the home's pool, even if that is down; else, or if local, this machine.
 * The caller frees the directory. */
bool court_find(struct court *court, bool local, struct error *error);
