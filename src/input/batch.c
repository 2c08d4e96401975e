#include "input/batch.h"

enum {
    /* Where GNU parallel breaks its batches: a little under half of the 131,071 bytes that Linux
     * takes in one argument, which leaves room to quote the command once more. */
    MAX_COMMAND_BYTES = 63663,
    /* Ends a batch whose command does not grow with it, such as `echo {#}`. */
    MAX_ARGS_BYTES = 4 << 20,
};

void batch_open(struct batch *batch, struct product *product, const struct feed_hooks *hooks)
{
    const struct feed_options *options = product->options;
    *batch = (struct batch){.options = options, .hooks = hooks, .product = product};
    batch->max_records = options->max_records;
    if (batch->max_records == 0)
        batch->max_records = options->fill ? SIZE_MAX : 1;
    /* -s counts the NUL at the end. */
    batch->max_command_bytes = options->max_chars ? options->max_chars - 1 : MAX_COMMAND_BYTES;
    if (batch->max_command_bytes > MAX_COMMAND_BYTES)
        batch->max_command_bytes = MAX_COMMAND_BYTES;
}

static size_t measure(const struct batch *batch, struct args args)
{
    return batch->hooks->measure ? batch->hooks->measure(batch->hooks->context, args) : args.size;
}

/* What a record adds to a command that has others, found without measuring those again. */
static size_t measure_growth(struct batch *batch, struct args record)
{
    buffer_clear(&batch->pair);
    buffer_add(&batch->pair, record.data, record.size);
    buffer_add(&batch->pair, record.data, record.size);
    const size_t once = measure(batch, record);
    const size_t twice = measure(batch, args_of(&batch->pair));
    return twice > once ? twice - once : 0;
}

static struct args pending_from(const struct batch *batch, size_t offset)
{
    return (struct args){batch->pending.data + offset, batch->pending.size - offset};
}

/* The pending record at offset, which is read if it is not there yet. */
static enum feed_status peek(struct batch *batch, size_t offset, struct args *record,
                             struct error *error)
{
    const struct feed_hooks *hooks = batch->hooks;
    while (batch->pending.size == offset) {
        const enum feed_status status = product_next(batch->product, &batch->pending, error);
        if (status != FEED_MORE)
            return status;
        if (batch->options->fill && hooks->skip &&
            hooks->skip(hooks->context, pending_from(batch, offset)))
            buffer_resize(&batch->pending, offset);
    }
    struct args rest = pending_from(batch, offset);
    args_next_record(&rest, record);
    return FEED_MORE;
}

/* Counts the records that seem to fit; FEED_END when they are known to be the last. */
static enum feed_status gather(struct batch *batch, size_t *count, struct error *error)
{
    size_t offset = 0;
    size_t command_bytes = 0;
    struct args record;
    for (*count = 0; *count < batch->max_records && offset < MAX_ARGS_BYTES; ++*count) {
        const enum feed_status status = peek(batch, offset, &record, error);
        if (status != FEED_MORE)
            return status;
        command_bytes += *count == 0 ? measure(batch, record) : measure_growth(batch, record);
        if (command_bytes > batch->max_command_bytes) {
            *count = *count ? *count : 1;
            return FEED_MORE;
        }
        offset += record.size;
    }
    /* A full task is spread too if it is the last, but it does not wait long to find out. */
    if (batch->options->spread > 1 && !product_is_waiting(batch->product))
        return peek(batch, offset, &record, error);
    return FEED_MORE;
}

static struct args first_records(const struct batch *batch, size_t count)
{
    struct args rest = args_of(&batch->pending);
    struct args record;
    while (count-- > 0)
        args_next_record(&rest, &record);
    return (struct args){batch->pending.data, batch->pending.size - rest.size};
}

static bool fits(const struct batch *batch, size_t count)
{
    return count == 1 || measure(batch, first_records(batch, count)) <= batch->max_command_bytes;
}

/* A record can add more in its own place, through {3} or {-1}, than measure_growth() saw. */
static size_t count_fitting(const struct batch *batch, size_t count)
{
    if (fits(batch, count))
        return count;
    size_t fitting = 1;
    while (count - fitting > 1) {
        const size_t middle = fitting + (count - fitting) / 2;
        if (fits(batch, middle))
            fitting = middle;
        else
            count = middle;
    }
    return fitting;
}

enum feed_status batch_next(struct batch *batch, struct buffer *args, struct error *error)
{
    buffer_clear(args);
    if (!batch->options->fill && batch->max_records == 1)
        return product_next(batch->product, args, error);
    size_t count = 0;
    const enum feed_status status = gather(batch, &count, error);
    if (status == FEED_FAILED || count == 0)
        return status;
    const uint32_t slots = batch->options->spread;
    if (status == FEED_END && slots > 1 && !batch->is_spread) {
        count = (count + slots - 1) / slots;
        batch->max_records = count;
        batch->is_spread = true;
    }
    const struct args task = first_records(batch, count_fitting(batch, count));
    buffer_add(args, task.data, task.size);
    buffer_drop_front(&batch->pending, task.size);
    return FEED_MORE;
}

void batch_close(struct batch *batch)
{
    buffer_free(&batch->pending);
    buffer_free(&batch->pair);
}
