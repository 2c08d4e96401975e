/* A stream means the same however it is cut into reads, and no frame reaches outside it. */
#include "fuzz.h"

#include "link/frame.h"

#include <assert.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 300 };

static void transcribe(const char *bytes, size_t size, size_t read_bytes, struct buffer *story)
{
    bool greeted = false;
    size_t offset = 0, arrived = 0;
    for (;;) {
        const struct frame frame =
            greeted ? frame_parse(bytes + offset, arrived - offset, MAX_MESSAGE_BYTES)
                    : frame_parse_preamble(bytes + offset, arrived - offset);
        if (frame.kind == FRAME_INCOMPLETE) {
            if (arrived == size)
                return;
            arrived = size - arrived < read_bytes ? size : arrived + read_bytes;
            continue;
        }
        offset += frame.consumed;
        assert(offset <= arrived);
        if (frame.kind != FRAME_BANNER)
            buffer_format(story, "%d %zu %u %s:", frame.kind, offset, frame.protocol,
                          frame.version);
        if (frame.kind == FRAME_OVERSIZED)
            return;
        assert(frame.consumed > 0 && frame.message_size <= MAX_MESSAGE_BYTES);
        buffer_add(story, frame.message, frame.message_size);
        greeted |= frame.kind == FRAME_PREAMBLE;
    }
}

static void compare_cuts(const char *bytes, size_t size, size_t read_bytes)
{
    struct buffer whole = {0}, cut = {0};
    transcribe(bytes, size, size, &whole);
    transcribe(bytes, size, read_bytes, &cut);
    const size_t story_size = whole.size;
    const int difference =
        cut.size != story_size || memcmp(buffer_text(&whole), buffer_text(&cut), story_size) != 0;
    assert(!difference);
    buffer_free(&whole);
    buffer_free(&cut);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t read_bytes = size % 7 + 1;
    compare_cuts((const char *)data, size, read_bytes);
    struct buffer greeted = {0};
    frame_add_preamble(&greeted, FRAME_PROTOCOL, MUSTER_VERSION);
    buffer_add(&greeted, data, size);
    compare_cuts(greeted.data, greeted.size, read_bytes);
    buffer_free(&greeted);
    return 0;
}
