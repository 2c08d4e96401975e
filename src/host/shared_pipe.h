/* A pipe whose reading end another process of this user opens by name. With it a local run's client
 * writes straight to a task's standard input. Only one attempt may read it, since a second would
 * miss what the first has taken. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* A part of a task's input with this offset is such a pipe. */
#define SHARED_PIPE_OFFSET UINT64_MAX

/* Makes any pipe roomy, if the system allows, so that its two sides wake each other less often. */
void shared_pipe_widen(int fd);
/* ends[1] does not block. The name, which the caller frees, holds while ends[0] is open. */
char *shared_pipe_make(int ends[2], bool is_roomy, struct error *error);
/* Opens the reading end; -1 on failure. */
int shared_pipe_take(const char *name, struct error *error);
