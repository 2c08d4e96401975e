/* Adds a local file to a store, by copying it, moving it or referring to it. It implements
 * store_add(), and tree_pack() calls it for each file. A file that changes while it is read is
 * an error. */
#pragma once

#include "store/store.h"

#include <sys/stat.h>

struct import_source {
    int fd;             /* open at its start */
    struct stat status; /* of fd */
    const char *path;
    const char *real_path; /* what realpath() would give, or NULL if that is not known */
};

/* As store_add(), but the caller must catalog_sync() the blob. */
bool import_file(struct store *store, const struct import_source *source, enum store_method method,
                 struct blob *blob, struct error *error);
/* The same by STORE_REFERENCE, without opening the file. False unless it has been read before and
 * is unchanged. */
bool import_known_reference(struct store *store, int directory_fd, const char *name,
                            const char *real_path, struct blob *blob, mode_t *mode);
