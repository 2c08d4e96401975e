/* The third step of a feed: it gives one source's records by index, and reads only as far as
 * they are asked for. It also takes the header, and checks each row against it. */
#pragma once

#include "input/sources/annotation.h"
#include "input/sources/columns.h"
#include "input/sources/spill.h"

struct list {
    struct reader reader;
    struct columns columns;
    bool is_sheet;        /* a file with a header, in which rows without values are left out */
    struct buffer header; /* as it was read; empty if there is none */
    size_t width;         /* with a header, the values that each record has */
    uint64_t first_line;  /* the number of the header, or else of the first row */
    struct annotation annotation;
    bool keeps; /* else only the newest record, and later ones, can be asked for */
    bool ended;
    bool has_blank;
    uint64_t count;       /* the records read so far */
    struct buffer record; /* the one last asked for */
    uint64_t record_index;
    struct spill records;
    struct spill extents;
};

bool list_open(struct list *list, const struct feed_source *source,
               const struct feed_options *options, struct error *error);
/* These two come before any list_seek(). */
bool list_skip_line(struct list *list, struct error *error);
/* Reads what comes before the records, and appends the names of the header, if there is one. */
bool list_start(struct list *list, struct words *names, struct error *error);
/* Puts the record at index in list->record; FEED_END when the list is shorter. */
enum feed_status list_seek(struct list *list, uint64_t index, struct error *error);
/* The most values in list->record, or in a later record that has already arrived. */
size_t list_preview_width(struct list *list);
void list_close(struct list *list);
