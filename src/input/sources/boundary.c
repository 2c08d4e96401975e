#include "input/sources/boundary.h"

#include "base/text.h"

#include <stdlib.h>

static void open_literal(struct boundary *boundary, const char *recend, const char *recstart)
{
    struct buffer bytes = {0};
    text_add_unescaped(&bytes, recend);
    const size_t end_size = bytes.size;
    text_add_unescaped(&bytes, recstart);
    const char *both = buffer_text(&bytes);
    boundary->end = pattern_literal(both, end_size, 0);
    boundary->start = pattern_literal(both + end_size, bytes.size - end_size, 0);
    boundary->both = pattern_literal(both, bytes.size, end_size);
    buffer_free(&bytes);
}

static bool open_regexp(struct boundary *boundary, const char *recend, const char *recstart,
                        struct error *error)
{
    char *end = alloc_format("(?:%s)\\z", recend);
    char *both = alloc_format("(?:%s)\\K(?:%s)", recend, recstart);
    boundary->end = pattern_compile(end, "--recend", error);
    if (boundary->end)
        boundary->start = pattern_compile(recstart, "--recstart", error);
    if (boundary->start)
        boundary->both = pattern_compile(both, "--recend and --recstart", error);
    free(end);
    free(both);
    return boundary->both != NULL;
}

bool boundary_open(struct boundary *boundary, const char *recend, const char *recstart, bool regexp,
                   struct error *error)
{
    *boundary = (struct boundary){0};
    if (!recend)
        recend = recstart ? "" : "\n";
    if (!recstart)
        recstart = "";
    if (regexp)
        return open_regexp(boundary, recend, recstart, error);
    open_literal(boundary, recend, recstart);
    return true;
}

/* A pass over the boundaries of a text, which can go on when the text has grown. */
struct walk {
    size_t from;
    size_t cut;     /* the last boundary passed */
    size_t min_cut; /* an earlier one would end an empty record */
};

static enum pattern_result step(const struct boundary *boundary, const char *text, size_t size,
                                enum pattern_flags flags, struct walk *walk, struct error *error)
{
    for (;;) {
        struct pattern_match match;
        const enum pattern_result result =
            pattern_find(boundary->both, text, size, walk->from, flags, &match, error);
        if (result != PATTERN_FOUND) {
            walk->from = match.start;
            return result;
        }
        walk->from = pattern_resume(&match);
        if (match.mark >= walk->min_cut) {
            walk->cut = match.mark;
            walk->min_cut = match.mark + 1;
            return result;
        }
    }
}

bool boundary_check_held(const struct stream *stream, size_t held_bytes, struct error *error)
{
    return held_bytes <= BOUNDARY_MAX_RECORD_BYTES ||
           fail_about(
               error, "items-from",
               "a record of %s, or a group from -N or -L, is longer than the limit of %d GiB; "
               "check --recend and --recstart",
               stream->name, BOUNDARY_MAX_RECORD_BYTES >> 30);
}

static bool await(const struct boundary *boundary, struct stream *stream, struct walk walk,
                  uint64_t count, size_t *size, struct error *error)
{
    while (count > 0) {
        const size_t held = stream_size(stream);
        const enum pattern_result result =
            step(boundary, stream_data(stream), held,
                 stream->ended ? PATTERN_PLAIN : PATTERN_UNFINISHED, &walk, error);
        if (result == PATTERN_FAILED)
            return false;
        if (result == PATTERN_FOUND) {
            count--;
        } else if (stream->ended) {
            walk.cut = held;
            break;
        } else {
            /* A long unfinished match is searched again, so the text must grow in proportion. */
            const size_t unfinished = walk.from < held ? held - walk.from : 0;
            const size_t more = unfinished > STREAM_READ_BYTES ? unfinished : 1;
            if (!boundary_check_held(stream, held, error) ||
                !stream_fill(stream, held + more, error))
                return false;
        }
    }
    *size = walk.cut;
    return true;
}

bool boundary_await(const struct boundary *boundary, struct stream *stream, uint64_t count,
                    size_t *size, struct error *error)
{
    return await(boundary, stream, (struct walk){.min_cut = 1}, count, size, error);
}

bool boundary_await_first(const struct boundary *boundary, struct stream *stream, size_t *size,
                          struct error *error)
{
    return await(boundary, stream, (struct walk){0}, 1, size, error);
}

bool boundary_find_last(const struct boundary *boundary, const char *text, size_t size,
                        uint64_t group, size_t *cut, struct error *error)
{
    enum pattern_result result;
    *cut = 0;
    if (group == 1) {
        struct pattern_match match;
        result = pattern_find_last(boundary->both, text, size, &match, error);
        if (result == PATTERN_FOUND)
            *cut = match.mark;
        return result != PATTERN_FAILED;
    }
    struct walk walk = {.min_cut = 1};
    for (uint64_t count = 1;
         (result = step(boundary, text, size, PATTERN_PLAIN, &walk, error)) == PATTERN_FOUND;
         count++)
        if (count % group == 0)
            *cut = walk.cut;
    return result != PATTERN_FAILED;
}

/* Narrows [*from, *size) by the first record's start and the last record's end. */
static bool strip_edges(const struct boundary *boundary, const char *text, size_t *from,
                        size_t *size, struct error *error)
{
    struct pattern_match match;
    enum pattern_result result =
        pattern_find(boundary->start, text, *size, 0, PATTERN_ANCHORED, &match, error);
    if (result == PATTERN_FAILED)
        return false;
    *from = result == PATTERN_FOUND ? match.end : 0;
    result = pattern_find_last(boundary->end, text + *from, *size - *from, &match, error);
    if (result == PATTERN_FOUND && *from + match.end == *size)
        *size = *from + match.start;
    return result != PATTERN_FAILED;
}

bool boundary_strip(const struct boundary *boundary, const char *text, size_t size,
                    struct buffer *bare, struct error *error)
{
    size_t copied = 0;
    if (!strip_edges(boundary, text, &copied, &size, error))
        return false;
    buffer_clear(bare);
    struct pattern_match match;
    enum pattern_result result;
    for (size_t from = copied;
         (result = pattern_find(boundary->both, text, size, from, PATTERN_PLAIN, &match, error)) ==
         PATTERN_FOUND;) {
        buffer_add(bare, text + copied, match.start - copied);
        copied = match.end;
        from = match.end > match.start ? match.end : match.end + 1;
    }
    buffer_add(bare, text + copied, size - copied);
    return result != PATTERN_FAILED;
}

void boundary_close(struct boundary *boundary)
{
    pattern_free(boundary->end);
    pattern_free(boundary->start);
    pattern_free(boundary->both);
}
