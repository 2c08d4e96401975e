/* Reads and writes non-blocking descriptors, through TLS or without it. Each link owns one, and
 * so need not know which kind it has. No call blocks: a status says what to wait for. */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

struct link_stream {
    int read_fd;
    int write_fd; /* the same, for a socket */
    SSL *tls;
};

enum link_stream_status {
    LINK_STREAM_OK,
    LINK_STREAM_WANTS_READ,
    LINK_STREAM_WANTS_WRITE,
    LINK_STREAM_ENDED,
    LINK_STREAM_FOREIGN, /* the peer is not the coordinator that was pinned */
    LINK_STREAM_FAILED,
};

/* A Unix socket if context is NULL, or else TCP, which may still be connecting. */
struct link_stream link_stream_of_socket(int fd, SSL_CTX *context);
/* The last three statuses come with an error. */
enum link_stream_status link_stream_shake_hands(struct link_stream *stream, struct error *error);
enum link_stream_status link_stream_read(struct link_stream *stream, void *bytes, size_t capacity,
                                         size_t *size, struct error *error);
enum link_stream_status link_stream_write(struct link_stream *stream, const void *bytes,
                                          size_t size, size_t *written, struct error *error);
/* While it is corked, TLS records share packets. */
void link_stream_cork(const struct link_stream *stream, bool corked);
/* Whether a read of this size leaves nothing that polling would miss, and likely nothing at all. */
bool link_stream_drained(const struct link_stream *stream, size_t capacity, size_t size);
void link_stream_close(struct link_stream *stream);
