/* Reads the program that --source names, for a run's plan. It tells the program's kind and finds
 * the headers that must travel with it. It blocks. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "wire/program.pb-c.h"

enum { PROGRAM_MAX_SOURCE_BYTES = 256 << 20, PROGRAM_MAX_FILES = 1000 };

/* flags are for the compiler. What a node needs to run it is added to abilities.
 * The caller frees the result with proto_free(). */
Wire__Program *program_read(const char *path, const struct words *flags, struct words *abilities,
                            struct error *error);
