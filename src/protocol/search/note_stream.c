#include "protocol/search/note_stream.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* These numbers cross links. */
enum frame_kind { FRAME_PART, FRAME_LAST_PART, FRAME_PROBE, FRAME_ANSWER, FRAME_GAP, FRAME_DISOWN };

/* As the machine holds it, like the subtasks. A part's bytes follow. */
struct frame_header {
    uint64_t kind;
    uint64_t number; /* of a part; in a probe, of the last one */
    uint64_t received;
    uint64_t round;
};

static void send_signal(struct note_stream *stream, enum frame_kind kind, uint64_t round)
{
    const struct frame_header header = {kind, stream->window.sent,
                                        window_acknowledge(&stream->window), round};
    stream->transmit(stream->context, &header, sizeof header);
}

static void free_frame(void *frame)
{
    buffer_free(frame);
    free(frame);
}

void note_stream_send(struct note_stream *stream, const Wire__SearchNote *note)
{
    struct buffer bytes = {0};
    proto_pack(note, &bytes);
    for (size_t at = 0; at < bytes.size; at += stream->part_bytes) {
        const size_t size = MIN(bytes.size - at, stream->part_bytes);
        struct buffer *frame = alloc_zeroed(1, sizeof *frame);
        const struct frame_header header = {at + size < bytes.size ? FRAME_PART : FRAME_LAST_PART,
                                            window_send(&stream->window, frame),
                                            .received = window_acknowledge(&stream->window)};
        buffer_add(frame, &header, sizeof header);
        buffer_add(frame, bytes.data + at, size);
        stream->transmit(stream->context, frame->data, frame->size);
    }
    buffer_free(&bytes);
}

static void send_again(struct note_stream *stream, uint64_t round)
{
    if (!window_begin_round(&stream->window, round))
        return;
    for (size_t i = 0; i < stream->window.kept.count; i++) {
        const struct buffer *frame = deque_at(&stream->window.kept, i);
        stream->transmit(stream->context, frame->data, frame->size);
    }
}

static Wire__SearchNote *take_part(struct note_stream *stream, const struct frame_header *header,
                                   const char *bytes, size_t size)
{
    struct buffer *whole = &stream->unfinished;
    if (!window_accept(&stream->window, header->number, size))
        return NULL;
    if (stream->window.owed_bytes >= stream->part_bytes)
        send_signal(stream, FRAME_ANSWER, 0);
    buffer_add(whole, bytes, size);
    if (header->kind == FRAME_PART &&
        whole->size <= SEARCH_MAX_WAITING_BYTES + 2 * SEARCH_MAX_ITEM_BYTES)
        return NULL;
    Wire__SearchNote *note = search_unpack_note(whole->data, whole->size);
    buffer_free(whole);
    return note;
}

Wire__SearchNote *note_stream_receive(struct note_stream *stream, const void *bytes, size_t size)
{
    struct frame_header header;
    if (size < sizeof header)
        return NULL;
    memcpy(&header, bytes, sizeof header);
    for (void *frame; (frame = window_release(&stream->window, header.received));)
        free_frame(frame);
    switch (header.kind) {
    case FRAME_PART:
    case FRAME_LAST_PART:
        return take_part(stream, &header, (const char *)bytes + sizeof header,
                         size - sizeof header);
    case FRAME_PROBE:
        send_signal(stream,
                    window_has_gap(&stream->window, header.number) ? FRAME_GAP : FRAME_ANSWER,
                    header.round);
        return NULL;
    case FRAME_GAP:
        send_again(stream, header.round);
        return NULL;
    case FRAME_DISOWN:
        return search_dismissal_note();
    default:
        return NULL;
    }
}

void note_stream_reroute(struct note_stream *stream)
{
    send_again(stream, stream->window.round);
}

/* It never gives up, since only the leader may decide that a process is lost. */
void note_stream_tick(struct note_stream *stream)
{
    if (window_tick(&stream->window, false, UINT32_MAX) == WINDOW_PROBE)
        send_signal(stream, FRAME_PROBE, stream->window.round);
}

void note_stream_disown(struct note_stream *stream)
{
    send_signal(stream, FRAME_DISOWN, 0);
}

void note_stream_clear(struct note_stream *stream)
{
    deque_free(&stream->window.kept, free_frame);
    buffer_free(&stream->unfinished);
}
