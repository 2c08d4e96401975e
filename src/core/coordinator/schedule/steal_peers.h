/* The coordinator's side of core/theft.h. */
#pragma once

#include "core/coordinator/loan.h"

/* Whether the job has lent nothing for long, as a stage that waits for another. Its workers are
 * then told to stop asking each other. */
bool crew_rests(struct batch *batch, struct job *job);
/* Tells the job's workers who may steal, whenever that changes. */
void crew_announce(struct batch *batch, struct job *job);
/* A thief says what it has taken. */
void crew_hear(struct batch *batch, uint64_t from, const Wire__Theft *theft);
