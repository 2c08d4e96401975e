/* Describes what this machine offers to tasks, in the form that a worker sends to its coordinator.
 * Local runs and daemons both call it, so they count cores, memory and GPUs alike. */
#pragma once

#include "base/words.h"
#include "host/slurm/slurm_allocation.h"
#include "wire/message.pb-c.h"

/* Its cpus, mem and gpus, and whatever else have declares; have overrides what is found,
 * except that it adds no GPUs to those that are allowed.
 * It has a slot for each core, and with no name the host's.
 * With no slurm_allocation, it offers what Slurm allows, or all.
 * gpus gets their names. The caller frees the result. */
Wire__Hello *capacity_describe(const char *name, Wire__Amount *const *have, size_t have_count,
                               const struct slurm_allocation *slurm_allocation, struct words *gpus);
