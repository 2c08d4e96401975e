/* Parses the command line of a command whose first operand is the number of a pool's job, such as
 * `wait` or `cancel`. It refuses any other operand with a message that says where to find the
 * number. */
#pragma once

#include "spec/options/flags.h"

#include <stdint.h>

/* As flags_parse(). */
bool job_operand_parse(struct flags *flags, size_t count, char *const *argv, uint64_t *id);
