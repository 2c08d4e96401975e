/* The coordinator's side of core/theft.h. */
#pragma once

#include "core/coordinator/loan.h"

/* Whether the job has lent nothing for long, as a stage that waits for another. Its workers are
 * then told to stop asking each other. */
bool steal_peers_rests(struct coordinator *coordinator, struct job *job);
/* Tells the job's workers who may steal, whenever that changes. */
void steal_peers_announce(struct coordinator *coordinator, struct job *job);
/* A thief says what it has taken. */
void steal_peers_hear(struct coordinator *coordinator, uint64_t from, const Wire__Theft *theft);
