/* An append-only run of bytes in bounded memory, in which a list keeps the records that it must
 * go through again. All but the newest megabyte go to a temporary file that has no name. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

/* A zeroed spill is empty and ready. */
struct spill {
    const char *directory; /* NULL for the system's */
    bool has_file;
    int fd;
    uint64_t file_bytes;
    struct buffer tail;
};

uint64_t spill_size(const struct spill *spill);
bool spill_add(struct spill *spill, const void *bytes, size_t size, struct error *error);
/* The range is one that a single spill_add() wrote. */
bool spill_read(const struct spill *spill, uint64_t offset, void *bytes, size_t size,
                struct error *error);
void spill_free(struct spill *spill);
