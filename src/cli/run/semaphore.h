/* Carries out sem and --semaphore: a run of one task, which first takes a seat of a lock of this
 * machine. It is the lock that `muster lock --local` knows as sem:NAME. */
#pragma once

#include "spec/options/options.h"

/* run() carries out the options, perhaps in a child that outlives this process. */
int semaphore_run(struct options *options, int (*run)(struct options *options));
