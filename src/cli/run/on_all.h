/* Carries out --onall and --nonall. Each host gets a run of its own, in a child process, which
 * does all the tasks one after another. */
#pragma once

#include "spec/options/options.h"

/* run() carries out the options for one host. Returns the number of hosts on which something
 * failed, up to 101. */
int on_all_run(struct options *options, int (*run)(struct options *options));
