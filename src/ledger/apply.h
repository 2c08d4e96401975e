/* Applies the coordinator's stream of writes (wire/write.proto) to a ledger. This is where a
 * result becomes durable: once apply_writes() has returned true, its writes survive a crash. The
 * coordinator's ledger writer calls it on its own thread, and the simulator calls it too. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "ledger/ledger.h"

/* Commits the framed wire.Write messages as one transaction.
 * Each Load or retry among them adds its answer, a wire.Loaded, to loaded. */
bool apply_writes(struct ledger *ledger, const struct buffer *frames, struct deque *loaded,
                  struct error *error);

/* For a commit that several ledgers must apply alike. */
struct apply_terms {
    uint64_t unix_ms;                                     /* the only clock that a write may read */
    void (*finish)(struct sql *sql, const void *context); /* in the same transaction, or NULL */
    const void *context;
};

bool apply_writes_with(struct ledger *ledger, const struct buffer *frames,
                       const struct apply_terms *terms, struct deque *loaded, struct error *error);
