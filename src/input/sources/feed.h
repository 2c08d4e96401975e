/* Turns a job's lists (arguments, files and standard input) into each task's arguments. The
 * client calls it for one task at a time, and it reads no further than that needs, so a list may
 * be endless. Calls may block on input. feed.c lists the steps inside. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "wire/args.h"

#include <stdint.h>

struct feed_source {
    const char *path;   /* "-" for standard input; NULL when the items are given */
    struct words items; /* from ::: */
    bool linked;        /* :::+ or ::::+, which pairs it with the source before */
};

enum feed_trim {
    FEED_TRIM_DEFAULT,
    FEED_TRIM_NONE,
    FEED_TRIM_LEFT,
    FEED_TRIM_RIGHT,
    FEED_TRIM_BOTH
};

struct feed_options {
    struct feed_source *sources; /* at least one */
    size_t source_count;
    const char *delimiter;     /* -0, -d, with escapes resolved; NULL for lines of text */
    size_t delimiter_size;     /* 0 with a delimiter means paragraphs */
    const char *colsep;        /* a regular expression, or NULL */
    const char *end_mark;      /* -E, or NULL */
    struct words names;        /* that the command has in braces, by which a header is found */
    struct words needed_names; /* those of them without which it cannot run */
    bool link;                 /* --link */
    bool csv;
    bool header;
    bool splits_arguments; /* a newline separates items after :::, as in GNU parallel */
    bool skip_first_line;
    bool skip_empty; /* -r */
    enum feed_trim trim;
    bool shuffle;
    uint64_t shuffle_seed;
    uint32_t max_records;  /* -n, -N, -L; 0 when none was given */
    bool join_lines;       /* -L: a line that ends in a blank goes on in the next */
    bool fill;             /* -X, -m, --xargs: as many records as fit in a command */
    uint32_t spread;       /* -X, -m: the slots that share the last batch; else 0 */
    size_t max_chars;      /* -s, or 0 for the system's limit */
    uint64_t stated_total; /* --total-jobs, or 0 */
    const char *tmpdir;    /* for lists too long for memory */
};

/* Called on the thread that reads. Any may be NULL. */
struct feed_hooks {
    void *context;
    /* The length of the command for these arguments. */
    size_t (*measure)(void *context, struct args args);
    /* With fill, asked once for each record: true leaves it out. */
    bool (*skip)(void *context, struct args record);
    void (*warn)(void *context, const char *message);
};

enum feed_status { FEED_MORE, FEED_END, FEED_FAILED };

struct feed;

/* Opens the sources and reads the header; with columns and no header, it waits for a record.
 * options and hooks must outlive the feed. measure and skip are called only by feed_next(). */
struct feed *feed_open(const struct feed_options *options, const struct feed_hooks *hooks,
                       struct error *error);
/* The names from --header, one for each value of a record. */
const struct words *feed_columns(const struct feed *feed);
/* Puts the place of the header, or else of the first row, in front of the error. Returns false. */
bool feed_blame_start(const struct feed *feed, struct error *error);
/* Whether every source is known to have no row, not even a header. */
bool feed_is_void(const struct feed *feed);
/* How many values a full task has, as far as the start of the input shows; 0 with fill. */
uint32_t feed_width(const struct feed *feed);
/* The number of tasks; stated_total when only reading the input would tell. */
uint64_t feed_total(const struct feed *feed);
/* Replaces args with the next task's. It waits for no more input than that task needs. */
enum feed_status feed_next(struct feed *feed, struct buffer *args, struct error *error);
void feed_close(struct feed *feed);
