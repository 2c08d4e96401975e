#include "input/sources/spill.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TAIL_BYTES = 1 << 20 };

static const char *directory_of(const struct spill *spill)
{
    return spill->directory ? spill->directory : P_tmpdir;
}

static bool create_file(struct spill *spill)
{
    char *path = alloc_format("%s/muster-list-XXXXXX", directory_of(spill));
    spill->fd = mkostemp(path, O_CLOEXEC);
    spill->has_file = spill->fd >= 0;
    if (spill->has_file)
        unlink(path);
    free(path);
    return spill->has_file;
}

uint64_t spill_size(const struct spill *spill)
{
    return spill->file_bytes + spill->tail.size;
}

bool spill_add(struct spill *spill, const void *bytes, size_t size, struct error *error)
{
    buffer_add(&spill->tail, bytes, size);
    if (spill->tail.size < MAX_TAIL_BYTES)
        return true;
    if (!(spill->has_file || create_file(spill)) ||
        !file_write_all(spill->fd, spill->tail.data, spill->tail.size))
        return fail_errno(error, "cannot store a long list in %s", directory_of(spill));
    spill->file_bytes += spill->tail.size;
    buffer_clear(&spill->tail);
    return true;
}

bool spill_read(const struct spill *spill, uint64_t offset, void *bytes, size_t size,
                struct error *error)
{
    if (offset >= spill->file_bytes) {
        memcpy(bytes, spill->tail.data + (offset - spill->file_bytes), size);
        return true;
    }
    return pread(spill->fd, bytes, size, (off_t)offset) == (ssize_t)size ||
           fail_errno(error, "cannot read back a long list from %s", directory_of(spill));
}

void spill_free(struct spill *spill)
{
    if (spill->has_file)
        close(spill->fd);
    buffer_free(&spill->tail);
    *spill = (struct spill){0};
}
