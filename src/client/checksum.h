/* A quick digest of a file, which shows a change but is no defence against a forgery. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The digest is the same in every version. False with errno set. */
bool checksum_file(const char *path, uint64_t *checksum);
