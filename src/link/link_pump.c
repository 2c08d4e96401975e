/* Moves a link's bytes: from its stream to its hooks, and from its backlog to its stream. */
#include "link/frame.h"
#include "link/link_private.h"

#include <inttypes.h>

enum {
    READ_BYTES = 64 << 10,
    /* In one turn, so that a busy link starves no other. */
    MAX_READS = 64,
    MAX_WRITTEN_BYTES = 1 << 20,
    LAST_WORDS_TICKS = 2,
};

static void set_stream_cause(struct link *link, enum link_stream_status status,
                             const struct error *why)
{
    const enum link_cause cause = status == LINK_STREAM_ENDED     ? LINK_HUNG_UP
                                  : status == LINK_STREAM_FOREIGN ? LINK_FOREIGN
                                                                  : LINK_OTHER_CAUSE;
    link_set_cause(link, cause, why->text);
}

static void close_if_broken(struct link *link, enum link_stream_status status,
                            const struct error *why)
{
    if (status < LINK_STREAM_ENDED)
        return;
    set_stream_cause(link, status, why);
    link_close(link, why->text);
}

static void shake_hands(struct link *link)
{
    struct error why;
    const enum link_stream_status status = link_stream_shake_hands(&link->stream, &why);
    link->awaits_room = status == LINK_STREAM_WANTS_WRITE;
    if (status == LINK_STREAM_OK)
        link->state = LINK_GREETING;
    close_if_broken(link, status, &why);
}

static void take_preamble(struct link *link, const struct frame *frame)
{
    if (frame->protocol == FRAME_PROTOCOL) {
        link->state = LINK_OPEN;
        link->hooks.opened(link);
        return;
    }
    struct error why;
    error_format(&why,
                 "the versions differ: the peer is muster %s (protocol %" PRIu32
                 "), and this is muster %s (protocol %d); upgrade %s",
                 frame->version, frame->protocol, MUSTER_VERSION, FRAME_PROTOCOL,
                 frame->protocol < FRAME_PROTOCOL ? "the peer" : "this one");
    link_set_cause(link, LINK_INCOMPATIBLE, why.text);
    link_finish(link, why.text); /* our preamble tells the peer the same */
}

static void skip_banner(struct link *link, size_t size)
{
    link->banner_bytes += size;
    if (!link_is_pair(link)) {
        link_close(link, "the peer is not muster");
    } else if (link->banner_bytes > LINK_MAX_BANNER_BYTES) {
        struct error why;
        error_format(&why, "the peer printed more than %d KiB without starting muster",
                     LINK_MAX_BANNER_BYTES >> 10);
        link_close(link, why.text);
    }
}

static size_t max_frame_bytes(const struct link *link)
{
    return link->admitted ? LINK_MAX_FRAME_BYTES : LINK_STRANGER_FRAME_BYTES;
}

static void take_frame(struct link *link, const struct frame *frame)
{
    struct error why;
    switch (frame->kind) {
    case FRAME_INCOMPLETE:
    case FRAME_HEARTBEAT:
        break;
    case FRAME_BANNER:
        skip_banner(link, frame->consumed);
        break;
    case FRAME_PREAMBLE:
        take_preamble(link, frame);
        break;
    case FRAME_MESSAGE:
        link->hooks.received(link, frame->message, frame->message_size);
        break;
    case FRAME_OVERSIZED:
        error_format(&why, "the peer announced a frame of %zu bytes: the limit is %zu",
                     frame->message_size, max_frame_bytes(link));
        link_close(link, why.text);
        break;
    }
}

static void deliver(struct link *link)
{
    struct buffer *inbox = &link->inbox;
    size_t offset = 0;
    while (offset < inbox->size && link_reads(link) && !link_is_ending(link)) {
        const char *bytes = inbox->data + offset;
        const size_t size = inbox->size - offset;
        const struct frame frame = link->state == LINK_GREETING
                                       ? frame_parse_preamble(bytes, size)
                                       : frame_parse(bytes, size, max_frame_bytes(link));
        if (frame.kind == FRAME_INCOMPLETE)
            break;
        offset += frame.consumed;
        take_frame(link, &frame);
    }
    buffer_drop_front(inbox, link_is_ending(link) ? inbox->size : offset);
}

/* Whether there may be more. */
static bool read_once(struct link *link)
{
    const size_t capacity = link->admitted ? READ_BYTES : LINK_STRANGER_FRAME_BYTES;
    size_t size = 0;
    struct error why;
    const enum link_stream_status status = link_stream_read(
        &link->stream, buffer_reserve(&link->inbox, capacity), capacity, &size, &why);
    if (status != LINK_STREAM_OK) {
        close_if_broken(link, status, &why);
        return false;
    }
    buffer_resize(&link->inbox, link->inbox.size + size);
    if (link->admitted && !link_is_ending(link) && !link->unwritable)
        link->waited_ticks = 0;
    return !link_stream_drained(&link->stream, capacity, size);
}

static void receive(struct link *link)
{
    deliver(link);
    bool more = true;
    for (uint32_t reads = 0; more && reads < MAX_READS && link_reads(link); reads++) {
        more = read_once(link);
        deliver(link);
    }
    link->has_unread = more || link->held;
    if (!link->inbox.size)
        buffer_free(&link->inbox);
}

static void stop_writing(struct link *link, enum link_stream_status status, const struct error *why)
{
    if (status != LINK_STREAM_ENDED) /* or else what is left to read may tell more */
        set_stream_cause(link, status, why);
    backlog_free(&link->backlog);
    link->unwritable = true;
    link->waited_ticks = LINK_SILENT_TICKS + 1 - LAST_WORDS_TICKS;
}

static void flush(struct link *link)
{
    const uint64_t last_byte = link->bytes_sent + MAX_WRITTEN_BYTES;
    const bool bulky = backlog_size(&link->backlog) >= READ_BYTES;
    if (bulky)
        link_stream_cork(&link->stream, true);
    while (backlog_size(&link->backlog) && link->bytes_sent < last_byte) {
        size_t size, written = 0;
        const char *bytes = backlog_front(&link->backlog, &size);
        struct error why;
        const enum link_stream_status status =
            link_stream_write(&link->stream, bytes, size, &written, &why);
        if (status >= LINK_STREAM_ENDED)
            stop_writing(link, status, &why);
        if (status != LINK_STREAM_OK)
            break;
        backlog_consume(&link->backlog, written);
        link->bytes_sent += written;
        link->quiet_ticks = 0;
        if (link->state == LINK_FINISHING)
            link->waited_ticks = 0;
    }
    if (bulky)
        link_stream_cork(&link->stream, false);
    link->awaits_room = backlog_size(&link->backlog) > 0;
}

static void end_output(struct link *link)
{
    if (link->stream.tls && shutdown(link->stream.write_fd, SHUT_WR) == 0)
        link->state = LINK_LINGERING;
    else
        link_close(link, link->why);
}

void link_pump(struct link *link, bool readable, bool writable)
{
    if (link->state == LINK_HANDSHAKING) {
        shake_hands(link);
        if (link->state != LINK_GREETING)
            return;
        readable = writable = true;
    }
    if (writable)
        flush(link);
    if (readable)
        receive(link);
    if (link->state == LINK_FINISHING && !backlog_size(&link->backlog))
        end_output(link);
}
