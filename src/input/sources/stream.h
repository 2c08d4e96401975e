/* Buffered reading of a file or standard input, for the reader and for blocks. The caller looks
 * at the bytes that have arrived, and adds to used_bytes what it has consumed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum { STREAM_READ_BYTES = 64 * 1024 };

/* A zeroed stream is closed. */
struct stream {
    const char *name; /* for messages */
    int fd;
    bool owns_fd;
    bool ended; /* the buffer holds all that is left */
    bool drops_blank_lines;
    bool line_has_text; /* with drops_blank_lines, the unfinished line is not blank */
    struct buffer bytes;
    size_t used_bytes;
};

/* "-" is standard input. path must outlive the stream. */
bool stream_open(struct stream *stream, const char *path, struct error *error);
/* Waits for one read, of about wanted_bytes at most. It may move the unused bytes. */
bool stream_read_more(struct stream *stream, size_t wanted_bytes, struct error *error);
/* The same, for a caller who wants to leave the rest unread. */
bool stream_read_at_most(struct stream *stream, size_t wanted_bytes, struct error *error);
/* Reads until size bytes are unused, or the input ends. */
bool stream_fill(struct stream *stream, size_t size, struct error *error);
/* The same, but it also stops when that time has passed. */
bool stream_fill_within(struct stream *stream, size_t size, uint64_t timeout_ms,
                        struct error *error);
bool stream_seek(struct stream *stream, uint64_t offset, struct error *error);
void stream_free(struct stream *stream);

static inline const char *stream_data(const struct stream *stream)
{
    return stream->bytes.data + stream->used_bytes;
}

static inline size_t stream_size(const struct stream *stream)
{
    return stream->bytes.size - stream->used_bytes;
}
