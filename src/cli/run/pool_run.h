/* Carries out a planned run on this home's pool, for `muster run --pool` and `muster submit`. It
 * joins the run's input and output (client/client.h) to a submission. A run stays until the
 * job's output is written, and `submit` leaves as soon as the whole job is durable. */
#pragma once

#include "spec/plan/plan.h"

/* Returns the exit status, unless a signal has ended the run. */
int pool_run_execute(struct plan *plan);
