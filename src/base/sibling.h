/* Finds and starts the helper programs that are installed beside the running one, such as
 * muster-web and muster-mpi, so that `muster` itself need not link their libraries. */
#pragma once

#include "base/error.h"

/* For the caller to free, or NULL. */
char *sibling_path(const char *name, struct error *error);
/* Becomes that program, with these arguments after its name. It returns only if it cannot. */
void sibling_exec(const char *name, size_t count, char *const *argv, struct error *error);
