/* Reads and writes non-blocking descriptors, through TLS or without it. Each link owns one, and
 * so need not know which kind it has. No call blocks: a status says what to wait for. */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

struct stream {
    int read_fd;
    int write_fd; /* the same, for a socket */
    SSL *tls;
};

enum stream_status {
    STREAM_OK,
    STREAM_WANTS_READ,
    STREAM_WANTS_WRITE,
    STREAM_ENDED,
    STREAM_FOREIGN, /* the peer is not the coordinator that was pinned */
    STREAM_FAILED,
};

/* A Unix socket if context is NULL, or else TCP, which may still be connecting. */
struct stream stream_of_socket(int fd, SSL_CTX *context);
/* The last three statuses come with an error. */
enum stream_status stream_shake_hands(struct stream *stream, struct error *error);
enum stream_status stream_read(struct stream *stream, void *bytes, size_t capacity, size_t *size,
                               struct error *error);
enum stream_status stream_write(struct stream *stream, const void *bytes, size_t size,
                                size_t *written, struct error *error);
/* While it is corked, TLS records share packets. */
void stream_cork(const struct stream *stream, bool corked);
/* Whether a read of this size leaves nothing that polling would miss, and likely nothing at all. */
bool stream_drained(const struct stream *stream, size_t capacity, size_t size);
void stream_close(struct stream *stream);
