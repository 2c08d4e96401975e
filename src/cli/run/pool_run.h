/* A planned run on this home's pool: `run --pool`, or `submit`, which leaves once it is durable. */
#pragma once

#include "spec/plan/plan.h"

/* Returns the exit status, unless a signal has ended the run. */
int pool_run_run(struct plan *plan);
