/* A feed is a chain of steps, each of which pulls from the one before: reader, columns, list,
 * product and bundle. */
#include "input/sources/feed.h"

#include "input/sources/bundle.h"

#include <stdlib.h>
#include <string.h>

struct feed {
    const struct feed_options *options;
    const struct feed_hooks *hooks;
    struct list *lists; /* one for each source */
    struct product product;
    struct bundle bundle;
    struct words names;
    uint64_t record_width;
    uint64_t total;
};

static bool open_lists(struct feed *feed, struct error *error)
{
    bool reads_standard_input = false;
    for (size_t i = 0; i < feed->options->source_count; i++) {
        const struct feed_source *source = &feed->options->sources[i];
        if (source->path && strcmp(source->path, "-") == 0) {
            if (reads_standard_input)
                return fail(error, "standard input can be only one of the input sources");
            reads_standard_input = true;
        }
        if (!list_open(&feed->lists[i], source, feed->options, error))
            return false;
    }
    return true;
}

/* Reads as much of a list as it takes to learn its names and its width. */
static bool start_list(struct feed *feed, struct list *list, struct error *error)
{
    if (!list_start(list, &feed->names, error))
        return false;
    size_t width = feed->options->header ? list->width : 1;
    if (columns_are_split(&list->columns) && !feed->options->header) {
        if (list_seek(list, 0, error) == FEED_FAILED)
            return false;
        const size_t widest = list_preview_width(list);
        width = widest > width ? widest : width;
    }
    feed->record_width += width;
    return true;
}

static uint64_t records_in_task(const struct feed_options *options)
{
    return options->max_records ? options->max_records : 1;
}

/* Only arguments are counted: a file may be endless. */
static bool count_tasks(struct feed *feed, struct error *error)
{
    const struct feed_options *options = feed->options;
    const uint64_t per_task = records_in_task(options);
    if (options->fill || (per_task > 1 && options->max_chars))
        return true;
    for (size_t i = 0; i < options->source_count; i++)
        if (options->sources[i].path)
            return true;
    uint64_t records = 0;
    if (!product_count(&feed->product, &records, error))
        return false;
    for (size_t i = 0; i < options->source_count; i++)
        if (options->skip_empty && (feed->lists[i].has_blank || feed->lists[i].count == 0))
            return true;
    if (records != UINT64_MAX)
        feed->total = records / per_task + (records % per_task != 0);
    return true;
}

static bool start(struct feed *feed, struct error *error)
{
    if (!open_lists(feed, error))
        return false;
    if (feed->options->skip_first_line && !list_skip_line(&feed->lists[0], error))
        return false;
    for (size_t i = 0; i < feed->options->source_count; i++)
        if (!start_list(feed, &feed->lists[i], error))
            return false;
    return count_tasks(feed, error);
}

struct feed *feed_open(const struct feed_options *options, const struct feed_hooks *hooks,
                       struct error *error)
{
    struct feed *feed = alloc_zeroed(1, sizeof *feed);
    feed->options = options;
    feed->hooks = hooks;
    feed->lists = alloc_zeroed(options->source_count, sizeof *feed->lists);
    product_open(&feed->product, feed->lists, options);
    bundle_open(&feed->bundle, &feed->product, hooks);
    if (start(feed, error))
        return feed;
    feed_close(feed);
    return NULL;
}

const struct words *feed_columns(const struct feed *feed)
{
    return &feed->names;
}

bool feed_blame_start(const struct feed *feed, struct error *error)
{
    const struct list *list = &feed->lists[0];
    struct reader start = list->reader;
    start.item_number = list->first_line;
    if (feed->options->source_count == 1)
        reader_blame(&start, error);
    return false;
}

bool feed_is_void(const struct feed *feed)
{
    for (size_t i = 0; i < feed->options->source_count; i++)
        if (!feed->lists[i].ended || feed->lists[i].count > 0 || feed->lists[i].header.size > 0)
            return false;
    return true;
}

uint32_t feed_width(const struct feed *feed)
{
    const uint64_t width = feed->record_width * records_in_task(feed->options);
    if (feed->options->fill)
        return 0;
    return width > UINT32_MAX ? UINT32_MAX : (uint32_t)width;
}

uint64_t feed_total(const struct feed *feed)
{
    return feed->total ? feed->total : feed->options->stated_total;
}

enum feed_status feed_next(struct feed *feed, struct buffer *args, struct error *error)
{
    return bundle_next(&feed->bundle, args, error);
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    bundle_close(&feed->bundle);
    product_close(&feed->product);
    for (size_t i = 0; i < feed->options->source_count; i++)
        list_close(&feed->lists[i]);
    free(feed->lists);
    words_free(&feed->names);
    free(feed);
}
