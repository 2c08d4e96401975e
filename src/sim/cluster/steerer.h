/* Steers single tasks and the settings of jobs, as `muster cancel`, `retry` and `set` do, and gives
 * jobs a cap and predecessors. Chaos does so only in some seeds, and the others draw nothing here.
 * The tests give the same orders by hand. */
#pragma once

#include "sim/cluster/sim.h"

/* About one seed in five. */
bool steerer_takes_seed(uint64_t seed);
/* For a job that has been drawn, and is yet to be submitted. */
void steerer_draw_job(struct user *user);
/* Some orders, which are given within that time. */
void steerer_draw_orders(struct sim *sim, uint64_t within_ms);
/* An action, whose subject is the sim: one order, now. */
void steerer_give_order(void *subject);

/* Makes the job, with all its stages, come after the other. */
void steerer_follow(struct user *user, const struct user *predecessor, bool needs_success);
/* An action: submits the user's job as soon as its predecessors have their numbers. */
void steerer_submit(void *subject);
/* The verb is CANCEL_TASKS or RETRY. */
void steerer_name_tasks(struct user *stage, Wire__Steer__Action verb, uint64_t first,
                        uint64_t last);
void steerer_set(struct user *user, Wire__Overrides overrides);
