/* Cuts a stream (--pipe) or files (--pipepart) into blocks of whole records, one for each task.
 * The client reads it in place of a feed. It reads only as far as the next block needs. */
#pragma once

#include "input/sources/feed.h"
#include "input/sources/stream.h"

struct blocks_options {
    /* With the last two there is exactly one block, and the other options do not count. */
    enum blocks_cut { BLOCKS_BY_RECORDS, BLOCKS_ONE_EMPTY, BLOCKS_ALL_STANDARD_INPUT } cut;
    struct words paths;  /* -a and ::::; none for standard input */
    bool in_place;       /* --pipepart */
    int64_t block_bytes; /* 0 for the default; -N for N blocks a slot */
    uint32_t slots;
    const char *recstart; /* as typed, or NULL */
    const char *recend;   /* as typed, or NULL */
    bool regexp;
    bool drops_blank_lines; /* -r */
    bool csv;               /* a newline between double quotes ends no record */
    bool remove_separators; /* --rrs */
    const char *header;     /* as typed, or NULL */
    bool skip_first_line;
    uint32_t records;     /* -N, -n: records in a block; 0 to go by size */
    uint32_t lines;       /* -L: lines in a record */
    uint64_t timeout_ms;  /* --block-timeout, or 0 */
    const char *group_by; /* as typed, or NULL; a record is then the lines with one key */
    const char *colsep;   /* for a key, or NULL */
};

/* A task reads head, then the body. The pointers hold until the next blocks_next(). */
struct block {
    enum blocks_cut cut; /* unless it is by records, the rest is zero, and nothing has been read */
    const char *head;
    size_t head_size;
    const char *data; /* the body, from a stream; NULL when it stays in its file */
    const char *path; /* else the file, and where in it the body starts */
    uint64_t offset;
    uint64_t size;
    uint64_t file_bytes; /* with modified_ns, the version of that file */
    uint64_t modified_ns;
};

struct blocks;

/* Reads nothing yet. Of the hooks it uses warn. options and hooks must outlive it. */
struct blocks *blocks_open(const struct blocks_options *options, const struct feed_hooks *hooks,
                           struct error *error);
enum feed_status blocks_next(struct blocks *blocks, struct block *block, struct error *error);
/* After a block: the stream, if all that is left is in it and may be cut after any line; else NULL.
 * A caller that reads it asks for no more blocks. */
struct stream *blocks_rest_as_lines(struct blocks *blocks, size_t *block_bytes);
void blocks_close(struct blocks *blocks);
