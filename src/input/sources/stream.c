#include "input/sources/stream.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* So that a large block size costs no memory until the input is that large. */
enum { MAX_READ_BYTES = 4 << 20 };

bool stream_open(struct stream *stream, const char *path, struct error *error)
{
    *stream = (struct stream){.name = "standard input", .fd = STDIN_FILENO};
    buffer_reserve(&stream->bytes, 0);
    if (strcmp(path, "-") == 0)
        return true;
    stream->name = path;
    stream->fd = open(path, O_RDONLY | O_CLOEXEC);
    stream->owns_fd = stream->fd >= 0;
    return stream->owns_fd || fail_errno(error, "cannot open %s", path) ||
           error_about(error, "items-from");
}

/* Takes the bytes that were read just past the buffer's end, less their blank lines. */
static void add_lines_with_text(struct stream *stream, size_t count)
{
    char *data = stream->bytes.data;
    size_t size = stream->bytes.size;
    for (size_t at = size, end = size + count; at < end; at++) {
        const char byte = data[at];
        if (byte != '\n' || stream->line_has_text)
            data[size++] = byte;
        else
            while (size > 0 && data[size - 1] != '\n')
                size--;
        stream->line_has_text =
            byte != '\n' && (stream->line_has_text || !isspace((unsigned char)byte));
    }
    buffer_resize(&stream->bytes, size);
}

bool stream_read_at_most(struct stream *stream, size_t wanted_bytes, struct error *error)
{
    buffer_drop_front(&stream->bytes, stream->used_bytes);
    stream->used_bytes = 0;
    char *room = buffer_reserve(&stream->bytes, wanted_bytes);
    for (;;) {
        const ssize_t got = read(stream->fd, room, wanted_bytes);
        if (got >= 0) {
            if (stream->drops_blank_lines)
                add_lines_with_text(stream, (size_t)got);
            else
                buffer_resize(&stream->bytes, stream->bytes.size + (size_t)got);
            stream->ended = got == 0;
            return true;
        }
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return fail_errno(error, "cannot read %s", stream->name) ||
                   error_about(error, "items-from");
    }
}

bool stream_read_more(struct stream *stream, size_t wanted_bytes, struct error *error)
{
    return stream_read_at_most(stream, MIN(MAX(wanted_bytes, STREAM_READ_BYTES), MAX_READ_BYTES),
                               error);
}

bool stream_fill(struct stream *stream, size_t size, struct error *error)
{
    while (!stream->ended && stream_size(stream) < size)
        if (!stream_read_more(stream, size - stream_size(stream), error))
            return false;
    return true;
}

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

bool stream_fill_within(struct stream *stream, size_t size, uint64_t timeout_ms,
                        struct error *error)
{
    const uint64_t deadline_ms = now_ms() + timeout_ms;
    for (uint64_t now;
         !stream->ended && stream_size(stream) < size && (now = now_ms()) < deadline_ms;)
        if (poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1,
                 (int)MIN(deadline_ms - now, INT_MAX)) > 0 &&
            !stream_read_more(stream, size - stream_size(stream), error))
            return false;
    return true;
}

bool stream_seek(struct stream *stream, uint64_t offset, struct error *error)
{
    buffer_clear(&stream->bytes);
    stream->used_bytes = 0;
    stream->ended = false;
    return lseek(stream->fd, (off_t)offset, SEEK_SET) >= 0 ||
           fail_errno(error, "cannot seek in %s", stream->name);
}

void stream_free(struct stream *stream)
{
    if (stream->owns_fd)
        close(stream->fd);
    buffer_free(&stream->bytes);
    *stream = (struct stream){0};
}
