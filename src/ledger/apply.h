/* Applies the coordinator's stream of writes to a ledger. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "ledger/ledger.h"

/* Commits the framed wire.Write messages as one transaction.
 * Each Load or retry among them adds its answer, a wire.Loaded, to loaded. */
bool apply_writes(struct ledger *ledger, const struct buffer *frames, struct deque *loaded,
                  struct error *error);
