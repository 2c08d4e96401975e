/* Runs the shell code in $PARALLEL_ENV before each task's command. That is how env_parallel hands
 * over variables, functions and aliases. The code travels as a variable and not as part of the job,
 * because it may hold secrets, and a run's ledger keeps no environment. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "wire/job.pb-c.h"

#define PRELUDE_VARIABLE "PARALLEL_ENV"

/* If the variable is set, leaves the code itself in it, in place of a file's name, and sets the
 * spec's prelude. It fails if the spec's tasks have no shell to run the code. */
bool prelude_prepare(Wire__Job *spec, struct error *error);
/* Puts the prelude in front of a command, if the syntax has one. */
void prelude_wrap(const Wire__Syntax *syntax, struct buffer *command);
