/* Adds a local file to a store, by copying it, moving it or referring to it. It implements
 * store_add(), and tree_pack() calls it for each file. A file that changes while it is read is
 * an error. */
#pragma once

#include "store/store.h"

/* As store_add(), for a file that is open at its start. */
bool import_file(struct store *store, int fd, const char *path, enum store_method method,
                 struct blob *blob, struct error *error);
