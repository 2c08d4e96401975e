/* Carries a search's notes to and from one other process, whole, in order and once, in frames that
 * may be lost, repeated or overtaken. protocol/window.h keeps the order. This cuts long notes into
 * parts, and encodes the frames. */
#pragma once

#include "base/buffer.h"
#include "protocol/search/search_note.h"
#include "protocol/window.h"

/* Zeroed but for the first three fields, it is ready. */
struct note_stream {
    void *context;
    void (*transmit)(void *context, const void *frame, size_t size);
    size_t part_bytes;

    struct window window;
    struct buffer unfinished;
};

void note_stream_send(struct note_stream *stream, const Wire__SearchNote *note);
/* Any bytes are safe. Returns a note if the frame completes one, which the caller frees. */
Wire__SearchNote *note_stream_receive(struct note_stream *stream, const void *bytes, size_t size);
/* What was under way may have been lost. */
void note_stream_reroute(struct note_stream *stream);
/* Due every WINDOW_TICK_MS. */
void note_stream_tick(struct note_stream *stream);
/* Tells the other end that it has been given up, for which it gets a note that ends its search. */
void note_stream_disown(struct note_stream *stream);
/* Drops all that it keeps. */
void note_stream_clear(struct note_stream *stream);
