/* Adding local files to a store. */
#pragma once

#include "store/store.h"

/* As store_add(), for a file that is open at its start. */
bool import_file(struct store *store, int fd, const char *path, enum store_method method,
                 struct blob *blob, struct error *error);
