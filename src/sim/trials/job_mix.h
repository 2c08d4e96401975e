/* Draws the jobs and the machines of a busy pool that many people share, for `sim batch --mix`.
 * docs/guides/cluster.md says what they are. */
#pragma once

#include "sim/trials/replay.h"

/* Fills in the jobs and the shapes of a plan that has its job_count and its nodes. */
void job_mix_draw(struct replay_plan *plan, uint64_t seed);
void job_mix_free(struct replay_plan *plan);
