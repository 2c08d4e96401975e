/* Bytes that are appended and read back in flat memory: all but the newest go to a nameless file.
 */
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
