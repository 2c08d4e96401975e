/* Inputs for tests that leave nothing on disk. */
#pragma once

#include "unit.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct source {
    int fd;
    int writer_fd; /* of a pipe, which stays open until the test closes it */
    char path[32];
};

static inline struct source source_file(const char *bytes, size_t size)
{
    struct source source = {.fd = memfd_create("source", MFD_CLOEXEC), .writer_fd = -1};
    assert_true(file_write_all(source.fd, bytes, size));
    snprintf(source.path, sizeof source.path, "/dev/fd/%d", source.fd);
    return source;
}

static inline struct source source_pipe(const char *text)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct source source = {.fd = ends[0], .writer_fd = ends[1]};
    assert_true(file_write_all(source.writer_fd, text, strlen(text)));
    snprintf(source.path, sizeof source.path, "/dev/fd/%d", source.fd);
    return source;
}

static inline void source_close(const struct source *source)
{
    close(source->fd);
    if (source->writer_fd >= 0)
        close(source->writer_fd);
}

/* The lines 1 to count. The caller frees them. */
static inline char *source_numbers(unsigned count)
{
    struct buffer text = {0};
    for (unsigned i = 1; i <= count; i++)
        buffer_format(&text, "%u\n", i);
    return buffer_take(&text);
}
