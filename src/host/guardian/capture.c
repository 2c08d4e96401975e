#include "host/guardian/capture.h"

#include "base/file.h"
#include "base/private_directory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* The file is open only while it is written, so that slots need few descriptors. */
static bool spill(struct capture *capture, const char *bytes, size_t size, struct error *error)
{
    int fd;
    if (capture->path) {
        fd = open(capture->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        capture->path = alloc_format("%s/output-XXXXXX", capture->spool);
        /* A cleaner of TMPDIR may have removed the spool. */
        fd = private_directory_restore(capture->spool) ? mkostemp(capture->path, O_CLOEXEC) : -1;
    }
    bool written = fd >= 0 && file_write_all(fd, capture->memory.data, capture->memory.size) &&
                   file_write_all(fd, bytes, size);
    if (fd >= 0 && close(fd) != 0)
        written = false;
    buffer_clear(&capture->memory);
    return written || fail_errno(error, "cannot keep a task's output in %s", capture->path);
}

bool capture_add(struct capture *capture, const char *bytes, size_t size, struct error *error)
{
    if (size == 0)
        return true;
    capture->size += size;
    if (capture->size > CAPTURE_MEMORY_BYTES)
        return spill(capture, bytes, size, error);
    buffer_add(&capture->memory, bytes, size);
    return true;
}

Wire__Output capture_output(const struct capture *capture)
{
    Wire__Output output = WIRE__OUTPUT__INIT;
    output.size = capture->size;
    output.data = (ProtobufCBinaryData){capture->memory.size, (uint8_t *)capture->memory.data};
    if (capture->path)
        output.path = capture->path;
    return output;
}

ProtobufCBinaryData capture_read(const struct capture *capture, uint64_t offset, size_t max_bytes)
{
    const size_t size = MIN(capture->size - MIN(offset, capture->size), max_bytes);
    if (!size)
        return (ProtobufCBinaryData){0};
    if (!capture->path)
        return (ProtobufCBinaryData){size,
                                     (uint8_t *)alloc_bytes(capture->memory.data + offset, size)};
    ProtobufCBinaryData bytes = {0, alloc_resize(NULL, size, 1)};
    int fd = open(capture->path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = pread(fd, bytes.data, size, (off_t)offset);
    bytes.len = (size_t)MAX(got, 0);
    file_close(&fd);
    return bytes;
}

void capture_release(struct capture *capture)
{
    buffer_free(&capture->memory);
    free(capture->path);
    *capture = (struct capture){.spool = capture->spool};
}

void capture_discard(struct capture *capture)
{
    if (capture->path)
        unlink(capture->path);
    capture_release(capture);
}

void capture_remove_spools(const Wire__Output *out, const Wire__Output *err)
{
    if (out && out->path[0])
        unlink(out->path);
    if (err && err->path[0])
        unlink(err->path);
}
