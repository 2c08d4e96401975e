/* Chooses the pauses between tries to reach a peer. Each is about twice the last, up to a limit.
 * They are random in part, so that a pool does not return to a restarted coordinator all at once.
 */
#pragma once

#include "link/certificate.h"

#include <sys/param.h>

struct backoff {
    uint64_t first_ms; /* at least 2 */
    uint64_t max_ms;
    uint64_t last_ms; /* 0 to begin again */
};

static inline uint64_t backoff_next_ms(struct backoff *backoff)
{
    backoff->last_ms = MIN(MAX(backoff->last_ms * 2, backoff->first_ms), backoff->max_ms);
    return backoff->last_ms - certificate_random_id() % (backoff->last_ms / 2);
}
