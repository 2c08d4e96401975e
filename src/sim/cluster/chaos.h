/* Plays one seed of `muster sim chaos`: it draws a pool and some jobs, injects faults, and then
 * lets the pool recover. The same seed always plays the same way. */
#pragma once

#include "sim/cluster/sim.h"

/* trace may be NULL. The caller reads the verdict in the audit, and frees the simulator. */
struct sim *chaos_play(uint64_t seed, FILE *trace);

/* workload.c: adds users, who submit within that time. */
void workload_draw(struct sim *sim, uint64_t within_ms);
/* Makes one task kill its worker. With several, their common neighbour might rightly be blamed. */
void workload_add_killer(struct sim *sim);
/* One more. */
void workload_add(struct sim *sim, uint64_t within_ms);
