/* Lists the GPUs that this process may use, and gives the worker the variables that confine a
 * task to some of them.
 *
 * Each vendor's runtime reads its own list of allowed devices from the environment. Muster
 * shares out the list that decides, and narrows for each task every list that names the same
 * devices. */
#pragma once

#include "base/words.h"

#include <stdint.h>

/* The variable whose list decides, or NULL if none restricts this process. */
const char *gpus_variable(void);
/* Fills an empty list with the names of the allowed GPUs. */
void gpus_list(struct words *names);
/* Appends NAME=value for each variable of a task that has the names whose bits are set. */
void gpus_confine(const struct words *names, uint64_t chosen, struct words *variables);
