#include "input/sources/bundle.h"

enum {
    /* Where GNU parallel breaks its batches: a little under half of the 131,071 bytes that Linux
     * takes in one argument, which leaves room to quote the command once more. */
    MAX_COMMAND_BYTES = 63663,
    /* Ends a batch whose command does not grow with it, such as `echo {#}`. */
    MAX_ARGS_BYTES = 4 << 20,
};

void bundle_open(struct bundle *bundle, struct product *product, const struct feed_hooks *hooks)
{
    const struct feed_options *options = product->options;
    *bundle = (struct bundle){.options = options, .hooks = hooks, .product = product};
    bundle->max_records = options->max_records;
    if (bundle->max_records == 0)
        bundle->max_records = options->fill ? SIZE_MAX : 1;
    /* -s counts the NUL at the end. */
    bundle->max_command_bytes = options->max_chars ? options->max_chars - 1 : MAX_COMMAND_BYTES;
    if (bundle->max_command_bytes > MAX_COMMAND_BYTES)
        bundle->max_command_bytes = MAX_COMMAND_BYTES;
}

static size_t measure(const struct bundle *bundle, struct args args)
{
    return bundle->hooks->measure ? bundle->hooks->measure(bundle->hooks->context, args)
                                  : args.size;
}

/* What a record adds to a command that has others, found without measuring those again. */
static size_t measure_growth(struct bundle *bundle, struct args record)
{
    buffer_clear(&bundle->pair);
    buffer_add(&bundle->pair, record.data, record.size);
    buffer_add(&bundle->pair, record.data, record.size);
    const size_t once = measure(bundle, record);
    const size_t twice = measure(bundle, args_of(&bundle->pair));
    return twice > once ? twice - once : 0;
}

static struct args pending_from(const struct bundle *bundle, size_t offset)
{
    return (struct args){bundle->pending.data + offset, bundle->pending.size - offset};
}

/* The pending record at offset, which is read if it is not there yet. */
static enum feed_status peek(struct bundle *bundle, size_t offset, struct args *record,
                             struct error *error)
{
    const struct feed_hooks *hooks = bundle->hooks;
    while (bundle->pending.size == offset) {
        const enum feed_status status = product_next(bundle->product, &bundle->pending, error);
        if (status != FEED_MORE)
            return status;
        if (bundle->options->fill && hooks->skip &&
            hooks->skip(hooks->context, pending_from(bundle, offset)))
            buffer_resize(&bundle->pending, offset);
    }
    struct args rest = pending_from(bundle, offset);
    args_next_record(&rest, record);
    return FEED_MORE;
}

/* Counts the records that seem to fit; FEED_END when they are known to be the last. */
static enum feed_status gather(struct bundle *bundle, size_t *count, struct error *error)
{
    size_t offset = 0;
    size_t command_bytes = 0;
    struct args record;
    for (*count = 0; *count < bundle->max_records && offset < MAX_ARGS_BYTES; ++*count) {
        const enum feed_status status = peek(bundle, offset, &record, error);
        if (status != FEED_MORE)
            return status;
        command_bytes += *count == 0 ? measure(bundle, record) : measure_growth(bundle, record);
        if (command_bytes > bundle->max_command_bytes) {
            *count = *count ? *count : 1;
            return FEED_MORE;
        }
        offset += record.size;
    }
    /* A full task is spread too if it is the last, but it does not wait long to find out. */
    if (bundle->options->spread > 1 && !product_is_waiting(bundle->product))
        return peek(bundle, offset, &record, error);
    return FEED_MORE;
}

static struct args first_records(const struct bundle *bundle, size_t count)
{
    struct args rest = args_of(&bundle->pending);
    struct args record;
    while (count-- > 0)
        args_next_record(&rest, &record);
    return (struct args){bundle->pending.data, bundle->pending.size - rest.size};
}

static bool fits(const struct bundle *bundle, size_t count)
{
    return count == 1 || measure(bundle, first_records(bundle, count)) <= bundle->max_command_bytes;
}

/* A record can add more in its own place, through {3} or {-1}, than measure_growth() saw. */
static size_t count_fitting(const struct bundle *bundle, size_t count)
{
    if (fits(bundle, count))
        return count;
    size_t fitting = 1;
    while (count - fitting > 1) {
        const size_t middle = fitting + (count - fitting) / 2;
        if (fits(bundle, middle))
            fitting = middle;
        else
            count = middle;
    }
    return fitting;
}

static enum feed_status take_task(struct bundle *bundle, struct buffer *args, struct error *error)
{
    if (!bundle->options->fill && bundle->max_records == 1)
        return product_next(bundle->product, args, error);
    size_t count = 0;
    const enum feed_status status = gather(bundle, &count, error);
    if (status == FEED_FAILED || count == 0)
        return status;
    const uint32_t slots = bundle->options->spread;
    if (status == FEED_END && slots > 1 && !bundle->is_spread) {
        count = (count + slots - 1) / slots;
        bundle->max_records = count;
        bundle->is_spread = true;
    }
    const struct args task = first_records(bundle, count_fitting(bundle, count));
    buffer_add(args, task.data, task.size);
    buffer_drop_front(&bundle->pending, task.size);
    return FEED_MORE;
}

enum feed_status bundle_next(struct bundle *bundle, struct buffer *args, struct error *error)
{
    buffer_clear(args);
    const enum feed_status status = take_task(bundle, args, error);
    const size_t limit = bundle->options->max_chars;
    if (status != FEED_MORE || limit == 0 || measure(bundle, args_of(args)) < limit)
        return status;
    error_format(error, "the command for the item '%.40s' does not fit in the %zu bytes of -s",
                 args->data + 1, limit);
    error_about(error, "max-chars maxchars s");
    return FEED_FAILED;
}

void bundle_close(struct bundle *bundle)
{
    buffer_free(&bundle->pending);
    buffer_free(&bundle->pair);
}
