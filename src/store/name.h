/* Checks and walks the relative names of a tree's entries, for packing, unpacking and manifests.
 * A name may come from a peer, so one that passes cannot lead out of its directory. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <sys/types.h>

/* Takes the next component off *rest, skipping empty ones and ".". The caller frees it. */
char *name_next(const char **rest);
/* DIRECTORY/NAME, several times as fast as by a format. The caller frees it. */
NEVER_NULL char *name_join(const char *directory, const char *name);
/* Whether it is relative, has no "..", and is within the limits of a tree. */
bool name_check(const char *name, struct error *error);
/* Says "cannot ACTION NAME: CAUSE", safe for a terminal. With no cause it takes errno's. */
bool name_fail(struct error *error, const char *action, const char *name, const char *cause);

enum name_walk { NAME_FIND, NAME_MAKE, NAME_MAKE_SYNCED };

/* Opens a directory by a checked name below base_fd, through no link. Missing ones above it are
 * made with the usual mode. -1 with errno set, to ELOOP for a link. */
int name_open_directory(int base_fd, const char *name, enum name_walk walk, mode_t mode);
