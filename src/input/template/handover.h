/* Implements --cat and --fifo for the worker: it wraps a task's command in shell code that turns
 * its standard input into a file with a name. */
#pragma once

#include "base/buffer.h"
#include "wire/job.pb-c.h"

/* Holds the name. Commands are shown with it, since the name itself differs at each attempt. */
#define HANDOVER_VARIABLE "PARALLEL_TMP"

/* The name for one task, which the caller frees. spool is a private directory. */
char *handover_path(const Wire__Job *spec, const char *spool, uint64_t task_id);
/* The result is for a POSIX shell, with the name in HANDOVER_VARIABLE. */
void handover_wrap(Wire__Syntax__Handover handover, struct buffer *command);
