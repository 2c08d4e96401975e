/* The first step of a feed: it cuts one source into items, which are lines or whatever -0 and -d
 * delimit. It refuses text that cannot be an argument, and says how to convert it. */
#pragma once

#include "input/sources/feed.h"
#include "input/sources/stream.h"

enum { READER_MAX_ITEM_BYTES = 16 << 20 };

struct reader_item {
    const char *data;
    size_t size;
};

struct reader {
    struct stream stream;
    const char *delimiter;
    size_t delimiter_size;
    bool text;       /* lines, which may have been saved on Windows */
    bool paragraphs; /* a run of empty lines is one delimiter */
    uint64_t item_number;
};

bool reader_open(struct reader *reader, const struct feed_source *source,
                 const struct feed_options *options, struct error *error);
/* The item holds no NUL, and is valid until the next call. */
enum feed_status reader_next(struct reader *reader, struct reader_item *item, struct error *error);
/* Undoes the reader_next() that has just given this item. */
void reader_put_back(struct reader *reader, struct reader_item item);
/* Reads until so many items have arrived, or the input has ended, and takes none of them. */
bool reader_await(struct reader *reader, size_t count, struct error *error);
/* Whether no whole item is at hand, and the writer stays silent for a moment. */
bool reader_is_waiting(const struct reader *reader);
/* A reader of only the bytes that have already arrived. It borrows them, and is not closed. */
struct reader reader_preview(const struct reader *reader);
/* Puts the source and the number of the last item in front of the error. Returns FEED_FAILED. */
enum feed_status reader_blame(const struct reader *reader, struct error *error);
void reader_close(struct reader *reader);
