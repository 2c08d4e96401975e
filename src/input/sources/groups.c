#include "input/sources/groups.h"

#include "input/sources/boundary.h"

#include <string.h>

void groups_restart(struct groups *groups)
{
    buffer_clear(&groups->starts);
    groups->passed_starts = groups->cut_bytes = groups->scanned_bytes = 0;
}

static void note_row(void *context, const char *row, size_t row_size, const char *key, size_t size)
{
    (void)row;
    struct groups *groups = context;
    struct buffer *last = &groups->last_key;
    if (!groups->scanned_bytes || size != last->size || memcmp(key, last->data, size) != 0) {
        if (groups->scanned_bytes)
            buffer_add(&groups->starts, &groups->scanned_bytes, sizeof groups->scanned_bytes);
        buffer_text(last);
        buffer_clear(last);
        buffer_add(last, key, size);
    }
    groups->scanned_bytes += row_size;
}

static bool scan(struct groups *groups, const struct stream *stream, struct error *error)
{
    const size_t done = groups->scanned_bytes - groups->cut_bytes;
    const char *text = stream_data(stream) + done;
    const char *last = memrchr(text, '\n', stream_size(stream) - done);
    const size_t size = stream->ended ? stream_size(stream) - done
                        : last        ? (size_t)(last + 1 - text)
                                      : 0;
    buffer_drop_front(&groups->starts, groups->passed_starts * sizeof(uint64_t));
    groups->passed_starts = 0;
    return row_key_walk(&groups->key, text, size, note_row, groups, error);
}

static size_t count_starts(const struct groups *groups)
{
    return groups->starts.size / sizeof(uint64_t) - groups->passed_starts;
}

/* The size of the next count groups. */
static size_t size_of(const struct groups *groups, size_t count)
{
    uint64_t start;
    memcpy(&start, groups->starts.data + (groups->passed_starts + count - 1) * sizeof start,
           sizeof start);
    return start - groups->cut_bytes;
}

static bool has_block(const struct groups *groups, uint64_t count, uint64_t block_bytes)
{
    return count ? count_starts(groups) >= count
                 : count_starts(groups) && groups->scanned_bytes - groups->cut_bytes > block_bytes;
}

bool groups_cut(struct groups *groups, struct stream *stream, uint64_t count, uint64_t block_bytes,
                size_t *cut, struct error *error)
{
    if (!has_block(groups, count, block_bytes) && !scan(groups, stream, error))
        return false;
    while (!has_block(groups, count, block_bytes) && !stream->ended) {
        const size_t held = stream_size(stream);
        const size_t unfinished = held - (groups->scanned_bytes - groups->cut_bytes);
        if (!boundary_check_held(stream, held > block_bytes ? held - block_bytes : 0, error) ||
            !stream_fill(stream, held + (unfinished > STREAM_READ_BYTES ? unfinished : 1), error) ||
            !scan(groups, stream, error))
            return false;
    }
    size_t taken = count_starts(groups);
    *cut = stream_size(stream);
    if (has_block(groups, count, block_bytes)) {
        taken = count ? count : 1;
        while (!count && taken < count_starts(groups) && size_of(groups, taken + 1) <= block_bytes)
            taken++;
        *cut = size_of(groups, taken);
    }
    groups->passed_starts += taken;
    groups->cut_bytes += *cut;
    return true;
}

void groups_free(struct groups *groups)
{
    row_key_close(&groups->key);
    buffer_free(&groups->last_key);
    buffer_free(&groups->starts);
}
