/* Computes a quick digest of a file, so that a later run can tell whether the file has changed.
 * It is no defence against a forgery. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The digest is the same in every version. False with errno set. */
bool checksum_file(const char *path, uint64_t *checksum);
