/* A task's {out}: the task writes a file or a directory under a hidden draft name, and the
 * guardian then publishes it. The final name shows the whole output or none of it, even after a
 * crash. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* A hidden name beside path, with the same extension. The caller frees it. owner has no dot, and
 * a + in it sets off the part that differs between tries at the same work. */
char *atomic_file_name(const char *path, const char *owner);
/* Makes the directory, and removes what a crash left under this name. */
bool atomic_file_prepare(const char *draft, struct error *error);
/* Once this returns, the file has its name and survives power loss. It replaces a file, but a
 * directory that is not empty only if the same owner published that. Sets errno on failure. */
bool atomic_file_publish(const char *draft, const char *path, struct error *error);
