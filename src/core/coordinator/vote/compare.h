/* Sorts a ballot's votes into groups that say the same. Where two answers differ and the job has
 * --compare, it has the driver run that command, for one pair of a job at a time. vote_count.c
 * calls it. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct ballot;
struct coordinator;
struct job;

struct compare {
    uint64_t task; /* whose answers the command has, or 0 */
};

/* True once every vote has its group. */
bool compare_votes(struct coordinator *coordinator, struct job *job, struct ballot *ballot);
void compare_answered(struct coordinator *coordinator, uint64_t id, bool same, const char *trouble);
