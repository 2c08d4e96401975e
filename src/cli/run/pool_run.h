/* Carries out a planned run on this home's pool, for `muster run --pool`, `submit` and `exec`. It
 * joins the run's input and output (client/client.h) to a submission. A run stays until the
 * job's output is written, and `submit` leaves as soon as the whole job is durable.
 *
 * `exec` stands in for its one task. It passes signals on, prints what the task says as it is
 * cancelled, and ends as the task has. */
#pragma once

#include "spec/plan/plan.h"

/* Returns the exit status, unless a signal has ended the run. */
int pool_run_execute(struct plan *plan);
