/* Decides the outcome of each ballot. Under --agree and --copies that takes a quorum of votes,
 * and under --speculate the first success wins. coordinator.c calls it in each step, and the
 * outcome goes on to retry.c. */
#pragma once

#include "wire/message.h"

struct ballot;
struct coordinator;
struct job;

/* Closes the ballots that have an outcome, and sets how many more copies the others want. */
void vote_count_advance(struct coordinator *coordinator, struct job *job);
/* Closes the ballots of a job that has ended. */
void vote_count_abandon(struct coordinator *coordinator, struct job *job);
/* Counts the workers in good standing that could vote. With except, not those in that ballot. */
size_t vote_count_electors(const struct coordinator *coordinator, const struct job *job,
                           const struct ballot *except);
