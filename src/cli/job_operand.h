/* Parses the operands that name a pool's job and its tasks, for commands such as `wait` and
 * `cancel`. A job has a number, and may have a name. */
#pragma once

#include "base/error.h"
#include "spec/options/flags.h"

#include <stdint.h>

/* Fails for a name that cannot be a pool's job. It asks nobody. */
bool job_operand_check(const char *command, const char *name, struct error *error);
/* As flags_parse(), where the first operand is a job. For a name it asks the pool. */
bool job_operand_parse(struct flags *flags, size_t count, char *const *argv, uint64_t *id);
bool job_operand_parse_seq(const char *text, uint64_t *seq, struct error *error);
