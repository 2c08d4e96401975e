/* Has a pool forget the workers that have long been away, and the tokens that are long spent, so
 * that neither list grows for ever. It counts only the time for which the coordinator has run, so
 * a pool that was switched off, or restored from an old backup, forgets nobody for that. */
#pragma once

#include "node/coordinator/tunnel_acceptor.h"

struct forgetter {
    uint64_t limit_ms; /* 0 for never */
    struct node *node;
    struct gateway *gateway;
    struct tunnel_acceptor *tunnel_acceptor;
    uv_timer_t timer;
    size_t forgotten; /* in this round */
};

/* Sets the limit from the value of --forget-after, which may be NULL. */
bool forgetter_read(struct forgetter *forgetter, const char *text, struct error *error);
void forgetter_start(struct forgetter *forgetter, struct node *node, struct gateway *gateway,
                     struct tunnel_acceptor *tunnel_acceptor);
/* Also for one that was never started. */
void forgetter_stop(struct forgetter *forgetter);
