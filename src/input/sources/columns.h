/* The second step of a feed: it turns a source's items into records of values, by --colsep,
 * --csv, --trim, -L and -E. */
#pragma once

#include "input/sources/reader.h"

struct columns {
    const struct feed_options *options;
    struct pattern *separator; /* NULL with --csv, or when an item is one value */
    const char *csv_separator; /* if set, it is used in place of separator */
    enum feed_trim trim;
    struct buffer text; /* a continued line, or a quoted cell, while it is put together */
};

bool columns_open(struct columns *columns, const struct feed_options *options, struct error *error);
/* Whether a record can have more than one value. */
bool columns_are_split(const struct columns *columns);
/* Replaces record with the reader's next one. */
enum feed_status columns_read(struct columns *columns, struct reader *reader, struct buffer *record,
                              struct error *error);
/* The number of values that hold more than blanks. */
size_t columns_count_filled(struct args record);
/* Whether -r leaves out this record. */
bool columns_are_blank(struct args record);
void columns_close(struct columns *columns);
