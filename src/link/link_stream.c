#include "link/link_stream.h"

#include "host/kernel/tcp.h"
#include "link/certificate.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

/* Bulk that the kernel has taken cannot be overtaken, so it is given little beyond its window. */
enum { MAX_UNSENT_BYTES = 256 << 10 };

struct link_stream link_stream_of_socket(int fd, SSL_CTX *context)
{
    struct link_stream stream = {.read_fd = fd, .write_fd = fd};
    if (!context)
        return stream;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    tcp_limit_unsent(fd, MAX_UNSENT_BYTES);
    stream.tls = SSL_new(context);
    certificate_require(stream.tls && SSL_set_fd(stream.tls, fd));
    if (SSL_is_server(stream.tls))
        SSL_set_accept_state(stream.tls);
    else
        SSL_set_connect_state(stream.tls);
    return stream;
}

static enum link_stream_status ended(struct error *error)
{
    error_format(error, "the peer closed the connection");
    return LINK_STREAM_ENDED;
}

static enum link_stream_status system_failure(struct error *error)
{
    if (errno == 0 || errno == EPIPE || errno == ECONNRESET)
        return ended(error);
    error_format(error, "%s", strerror(errno));
    return LINK_STREAM_FAILED;
}

static enum link_stream_status tls_status(const struct link_stream *stream, int result,
                                          struct error *error)
{
    switch (SSL_get_error(stream->tls, result)) {
    case SSL_ERROR_NONE:
        return LINK_STREAM_OK;
    case SSL_ERROR_WANT_READ:
        return LINK_STREAM_WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return LINK_STREAM_WANTS_WRITE;
    case SSL_ERROR_ZERO_RETURN:
        return ended(error);
    case SSL_ERROR_SYSCALL:
        return system_failure(error);
    default:
        break;
    }
    if (SSL_get_verify_result(stream->tls) == X509_V_ERR_CERT_REJECTED) {
        error_format(error, "it is not this pool's coordinator; another pool may have its address");
        return LINK_STREAM_FOREIGN;
    }
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    error_format(error, "TLS failed: %s", reason ? reason : "no reason is known");
    return LINK_STREAM_FAILED;
}

/* SSL_get_error() would blame this call for any earlier error of the thread. */
static void forget_errors(void)
{
    ERR_clear_error();
    errno = 0;
}

enum link_stream_status link_stream_shake_hands(struct link_stream *stream, struct error *error)
{
    forget_errors();
    return tls_status(stream, SSL_do_handshake(stream->tls), error);
}

enum link_stream_status link_stream_read(struct link_stream *stream, void *bytes, size_t capacity,
                                         size_t *size, struct error *error)
{
    if (stream->tls) {
        forget_errors();
        return tls_status(stream, SSL_read_ex(stream->tls, bytes, capacity, size), error);
    }
    const ssize_t got = TEMP_FAILURE_RETRY(read(stream->read_fd, bytes, capacity));
    if (got < 0)
        return errno == EAGAIN ? LINK_STREAM_WANTS_READ : system_failure(error);
    *size = (size_t)got;
    return got ? LINK_STREAM_OK : ended(error);
}

enum link_stream_status link_stream_write(struct link_stream *stream, const void *bytes,
                                          size_t size, size_t *written, struct error *error)
{
    if (stream->tls) {
        forget_errors();
        return tls_status(stream, SSL_write_ex(stream->tls, bytes, size, written), error);
    }
    const ssize_t put = TEMP_FAILURE_RETRY(write(stream->write_fd, bytes, size));
    if (put < 0)
        return errno == EAGAIN ? LINK_STREAM_WANTS_WRITE : system_failure(error);
    *written = (size_t)put;
    return LINK_STREAM_OK;
}

void link_stream_cork(const struct link_stream *stream, bool corked)
{
    if (stream->tls)
        tcp_cork(stream->write_fd, corked);
}

bool link_stream_drained(const struct link_stream *stream, size_t capacity, size_t size)
{
    if (!stream->tls)
        return size < capacity;
    return size < SSL3_RT_MAX_PLAIN_LENGTH && !SSL_has_pending(stream->tls);
}

void link_stream_close(struct link_stream *stream)
{
    SSL_free(stream->tls);
    close(stream->read_fd);
    if (stream->write_fd != stream->read_fd)
        close(stream->write_fd);
    *stream = (struct link_stream){.read_fd = -1, .write_fd = -1};
}
