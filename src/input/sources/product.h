/* The fourth step of a feed: it combines the sources' records, into every combination or, with
 * --link and :::+, side by side. */
#pragma once

#include "input/sources/list.h"

/* Lists that :::+ ties together. They move as one, and end with the shortest. */
struct product_axis {
    struct list *lists;
    size_t list_count;
    uint64_t index;
    uint64_t length; /* 0 until the end has been seen */
};

struct product {
    const struct feed_options *options;
    struct list *lists;
    struct product_axis *axes;
    size_t axis_count;
    uint64_t position; /* the combinations made so far */
    uint64_t total;    /* with --shuf, once the lists have been read */
    bool ended;
};

/* lists has one for each source, and must outlive the product. */
void product_open(struct product *product, struct list *lists, const struct feed_options *options);
/* Reads every list, which must keep its records, to the end. UINT64_MAX stands for any more. */
bool product_count(struct product *product, uint64_t *total, struct error *error);
/* Appends the next combination as one record. */
enum feed_status product_next(struct product *product, struct buffer *args, struct error *error);
/* Whether the next combination may depend on input that is slow to come. */
bool product_is_waiting(const struct product *product);
void product_close(struct product *product);
