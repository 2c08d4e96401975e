/* The worker's end of its link to the coordinator. It opens each link with a Hello that claims
 * every loan that the worker holds. The coordinator's Welcome then voids the claims that no
 * longer stand. No result is sent between the two. coordinator/reconcile.c is the other end. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct worker;

struct coordinator_link {
    bool linked;
    bool welcomed; /* on this link, so results may be sent */
};

/* A worker on the coordinator's own node needs no link, and is welcome from the start. */
void coordinator_link_init(struct coordinator_link *link, uint64_t node);
void coordinator_link_changed(struct worker *worker, bool linked);
/* Sends a Hello. An update only describes the worker, and asks for no Welcome. */
void coordinator_link_announce(struct worker *worker, bool update);
void coordinator_link_welcome(struct worker *worker, const Wire__Welcome *welcome);
