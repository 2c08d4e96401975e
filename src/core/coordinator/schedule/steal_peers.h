/* The coordinator's side of work stealing (core/theft.h). It tells a job's workers which of them
 * may steal from each other, and moves a loan to the thief that reports it. coordinator.c calls
 * it in each step, for jobs under --balance that have lent something of late. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;

struct steal_peers {
    struct buffer nodes; /* the ids of the workers that may steal */
    uint64_t version;    /* rises whenever the workers must be told again */
    uint64_t rest_ms;    /* when they are told to stop asking; 0 once they have been */
};

/* Tells the job's workers who may steal, whenever that changes and no other job wants the slots.
 * If the job has lent nothing for long, as a stage that waits for another, it tells them to stop.
 */
void steal_peers_advance(struct coordinator *coordinator, struct job *job);
/* Whether they have been told to stop. A worker that was away then must be told when it is back. */
bool steal_peers_are_resting(const struct job *job);
/* A thief says what it has taken. */
void steal_peers_hear(struct coordinator *coordinator, uint64_t from, const Wire__Theft *theft);

void steal_peers_free(struct steal_peers *steal_peers);
