/* Collects a task's standard output or standard error in the guardian: in memory while it is
 * small, and then in a spool file. Whoever is last given the file's path removes the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "wire/task.pb-c.h"

enum { CAPTURE_MEMORY_BYTES = 32768, CAPTURE_READ_BYTES = 65536 };

struct capture {
    const char *spool; /* the directory */
    struct buffer memory;
    char *path; /* once it has spilled, all of it is there */
    uint64_t size;
};

bool capture_add(struct capture *capture, const char *bytes, size_t size, struct error *error);
/* The output borrows from the capture. */
Wire__Output capture_output(const struct capture *capture);
/* Returns up to max_bytes from that offset, for the caller to free. None if they cannot be read. */
ProtobufCBinaryData capture_read(const struct capture *capture, uint64_t offset, size_t max_bytes);
/* Empties it, after its output was passed on together with the duty to remove the file. */
void capture_release(struct capture *capture);
void capture_discard(struct capture *capture);

/* Removes the spool files of output that nobody will read again. */
void capture_remove_spools(const Wire__Output *out, const Wire__Output *err);
