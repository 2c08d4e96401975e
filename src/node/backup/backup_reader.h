/* Checks a backup (backup_format.h), and unpacks it. It blocks. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* name is what messages call the input. directory is an empty one, or NULL to only check. After a
 * failure, what it holds is not to be used. Nothing is synced. */
bool backup_reader_unpack(FILE *input, const char *name, const char *directory, uint64_t *blobs,
                          struct error *error);
