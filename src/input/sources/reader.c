#include "input/sources/reader.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

/* Time for a writer that has finished to close its end, and too short for a person to notice. */
enum { PATIENCE_MS = 50 };

static void set_delimiter(struct reader *reader, const char *delimiter, size_t size)
{
    reader->delimiter = delimiter;
    reader->delimiter_size = size;
}

/* Arguments are split by -d like any list, but at a newline only on request. */
static void open_arguments(struct reader *reader, const struct words *items,
                           const struct feed_options *options)
{
    reader->stream = (struct stream){.name = "the arguments", .ended = true};
    const char *delimiter = options->delimiter ? options->delimiter : "\n";
    const size_t size = options->delimiter ? options->delimiter_size : 1;
    if (size > 0 && (options->splits_arguments || !memchr(delimiter, '\n', size)))
        set_delimiter(reader, delimiter, size);
    else
        set_delimiter(reader, "", 1);
    buffer_reserve(&reader->stream.bytes, 0);
    for (size_t i = 0; i < items->count; i++) {
        buffer_add_text(&reader->stream.bytes, items->items[i]);
        buffer_add(&reader->stream.bytes, reader->delimiter, reader->delimiter_size);
    }
}

bool reader_open(struct reader *reader, const struct feed_source *source,
                 const struct feed_options *options, struct error *error)
{
    *reader = (struct reader){0};
    if (!source->path) {
        open_arguments(reader, &source->items, options);
        return true;
    }
    reader->text = !options->delimiter;
    reader->paragraphs = !reader->text && options->delimiter_size == 0;
    if (reader->text)
        set_delimiter(reader, "\n", 1);
    else if (reader->paragraphs)
        set_delimiter(reader, "\n\n", 2);
    else
        set_delimiter(reader, options->delimiter, options->delimiter_size);
    return stream_open(&reader->stream, source->path, error);
}

static bool starts_with(struct reader_item item, const char *prefix)
{
    return item.size >= strlen(prefix) && memcmp(item.data, prefix, strlen(prefix)) == 0;
}

static void drop_prefix(struct reader_item *item, const char *prefix)
{
    if (starts_with(*item, prefix))
        *item = (struct reader_item){item->data + strlen(prefix), item->size - strlen(prefix)};
}

static void drop_last(struct reader_item *item, char byte)
{
    if (item->size > 0 && item->data[item->size - 1] == byte)
        item->size--;
}

/* delimited is false for an item that the end of the input, or a limit, cut short. */
static bool check_item(const struct reader *reader, struct reader_item item, bool delimited,
                       struct error *error)
{
    const bool first_line = reader->text && reader->item_number == 1;
    if (first_line && (starts_with(item, "\xff\xfe") || starts_with(item, "\xfe\xff")))
        return fail(error, "the text is UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
    if (memchr(item.data, '\0', item.size))
        return fail(error, "an argument cannot hold a NUL byte; use -0 if NULs separate the "
                           "items, or iconv if the text is UTF-16");
    if (first_line && !delimited && item.size > 1 && memchr(item.data, '\r', item.size - 1))
        return fail(error, "the lines end with a carriage return (CR) alone; use -d '\\r'");
    if (item.size > READER_MAX_ITEM_BYTES)
        return fail(error, "the item is longer than the limit of %d MiB",
                    READER_MAX_ITEM_BYTES >> 20);
    return true;
}

/* Reads until the unused bytes begin with a whole item, or with one that check_item() refuses. */
static bool await_item(struct reader *reader, struct reader_item *item, bool *delimited,
                       struct error *error)
{
    struct stream *stream = &reader->stream;
    for (size_t searched = 0;;) {
        while (reader->paragraphs && stream_size(stream) > 0 && *stream_data(stream) == '\n')
            stream->used_bytes++;
        const char *data = stream_data(stream);
        const size_t size = stream_size(stream);
        const char *end =
            memmem(data + searched, size - searched, reader->delimiter, reader->delimiter_size);
        *item = (struct reader_item){data, end ? (size_t)(end - data) : size};
        *delimited = end != NULL;
        if (end || stream->ended || searched > READER_MAX_ITEM_BYTES ||
            (reader->text && memchr(data + searched, '\0', size - searched)))
            return true;
        searched = size < reader->delimiter_size ? 0 : size - reader->delimiter_size + 1;
        if (!stream_read_more(stream, STREAM_READ_BYTES, error))
            return false;
    }
}

enum feed_status reader_next(struct reader *reader, struct reader_item *item, struct error *error)
{
    bool delimited = false;
    if (!await_item(reader, item, &delimited, error))
        return FEED_FAILED;
    reader->stream.used_bytes += item->size + (delimited ? reader->delimiter_size : 0);
    /* On any line, since lists are often joined with cat. */
    if (reader->text)
        drop_prefix(item, "\xef\xbb\xbf");
    if (!delimited && item->size == 0)
        return FEED_END;
    reader->item_number++;
    if (!check_item(reader, *item, delimited, error))
        return reader_blame(reader, error);
    if (reader->text)
        drop_last(item, '\r');
    if (reader->paragraphs)
        drop_last(item, '\n');
    return FEED_MORE;
}

void reader_put_back(struct reader *reader, struct reader_item item)
{
    assert(reader->item_number > 0);
    reader->stream.used_bytes = (size_t)(item.data - reader->stream.bytes.data);
    reader->item_number--;
}

bool reader_await(struct reader *reader, size_t count, struct error *error)
{
    struct stream *stream = &reader->stream;
    for (size_t at = 0;
         count > 0 && !stream->ended && stream_size(stream) <= READER_MAX_ITEM_BYTES;) {
        const char *data = stream_data(stream);
        const char *end =
            memmem(data + at, stream_size(stream) - at, reader->delimiter, reader->delimiter_size);
        if (end) {
            at = (size_t)(end - data) + reader->delimiter_size;
            count--;
        } else if (!stream_read_more(stream, STREAM_READ_BYTES, error)) {
            return false;
        }
    }
    return true;
}

bool reader_is_waiting(const struct reader *reader)
{
    const struct stream *stream = &reader->stream;
    return !stream->ended &&
           !memmem(stream_data(stream), stream_size(stream), reader->delimiter,
                   reader->delimiter_size) &&
           poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, PATIENCE_MS) <= 0;
}

struct reader reader_preview(const struct reader *reader)
{
    struct reader preview = *reader;
    preview.stream.ended = true;
    return preview;
}

enum feed_status reader_blame(const struct reader *reader, struct error *error)
{
    error_wrap(error, "%s %" PRIu64 " of %s: %s", reader->text ? "line" : "item",
               reader->item_number, reader->stream.name, error->text);
    if (reader->stream.owns_fd)
        error_about(error, "items-from");
    return FEED_FAILED;
}

void reader_close(struct reader *reader)
{
    stream_free(&reader->stream);
}
