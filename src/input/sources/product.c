#include "input/sources/product.h"

#include "input/sources/shuffle.h"

#include <stdlib.h>
#include <string.h>

void product_open(struct product *product, struct list *lists, const struct feed_options *options)
{
    *product = (struct product){.options = options, .lists = lists};
    product->axes = alloc_zeroed(options->source_count, sizeof *product->axes);
    for (size_t i = 0; i < options->source_count; i++) {
        if (i == 0 || options->link || !options->sources[i].linked)
            product->axes[product->axis_count++].lists = &lists[i];
        product->axes[product->axis_count - 1].list_count++;
    }
}

/* An empty list counts as one empty value, so no axis is shorter than 1. */
static enum feed_status seek_axis(struct product_axis *axis, uint64_t index, struct error *error)
{
    if (axis->length && index >= axis->length)
        return FEED_END;
    for (size_t i = 0; i < axis->list_count; i++) {
        const enum feed_status status = list_seek(&axis->lists[i], index, error);
        if (status == FEED_FAILED)
            return status;
        if (status == FEED_END && index > 0) {
            axis->length = index;
            return status;
        }
    }
    axis->index = index;
    return FEED_MORE;
}

/* For an axis that will not be gone through again. */
static void stop_keeping(struct product_axis *axis)
{
    for (size_t i = 0; i < axis->list_count; i++)
        axis->lists[i].keeps = false;
}

static bool has_records(const struct product *product)
{
    for (size_t i = 0; i < product->options->source_count; i++)
        if (product->lists[i].count > 0)
            return true;
    return false;
}

bool product_count(struct product *product, uint64_t *total, struct error *error)
{
    *total = 1;
    for (size_t i = 0; i < product->axis_count; i++) {
        struct product_axis *axis = &product->axes[i];
        for (uint64_t index = 0; axis->length == 0; index++)
            if (seek_axis(axis, index, error) == FEED_FAILED)
                return false;
        if (product->options->link)
            *total = axis->length > *total ? axis->length : *total;
        else if (__builtin_mul_overflow(*total, axis->length, total))
            *total = UINT64_MAX;
    }
    if (!has_records(product))
        *total = 0;
    return true;
}

/* Moves to a combination by its number, which needs the lengths unless it is 0. */
static enum feed_status jump(struct product *product, uint64_t number, struct error *error)
{
    for (size_t i = product->axis_count; i-- > 0;) {
        struct product_axis *axis = &product->axes[i];
        const uint64_t length = axis->length ? axis->length : 1;
        if (seek_axis(axis, number % length, error) == FEED_FAILED)
            return FEED_FAILED;
        if (!product->options->link)
            number /= length;
    }
    return has_records(product) ? FEED_MORE : FEED_END;
}

static enum feed_status step_shuffled(struct product *product, struct error *error)
{
    if (product->position == 0 && !product_count(product, &product->total, error))
        return FEED_FAILED;
    if (product->total == UINT64_MAX) {
        error_format(error, "--shuf cannot order 2^64 combinations or more");
        return FEED_FAILED;
    }
    if (product->position == product->total)
        return FEED_END;
    const uint64_t seed = product->options->shuffle_seed;
    return jump(product, shuffle_index(product->position, product->total, seed), error);
}

/* Shorter axes start again until the longest ends. */
static enum feed_status step_linked(struct product *product, struct error *error)
{
    size_t unwrapped_count = 0;
    struct product_axis *unwrapped = NULL;
    for (size_t i = 0; i < product->axis_count; i++) {
        struct product_axis *axis = &product->axes[i];
        const enum feed_status status = seek_axis(axis, product->position, error);
        if (status == FEED_FAILED)
            return status;
        if (status == FEED_MORE) {
            unwrapped_count++;
            unwrapped = axis;
        }
    }
    if (unwrapped_count == 0)
        return FEED_END;
    if (unwrapped_count == 1)
        stop_keeping(unwrapped);
    for (size_t i = 0; i < product->axis_count; i++) {
        struct product_axis *axis = &product->axes[i];
        if (axis->length && seek_axis(axis, product->position % axis->length, error) == FEED_FAILED)
            return FEED_FAILED;
    }
    return FEED_MORE;
}

/* As an odometer: the last axis turns fastest, and the first turns once. */
static enum feed_status step_crossed(struct product *product, struct error *error)
{
    stop_keeping(&product->axes[0]);
    for (size_t i = product->axis_count - 1;; i--) {
        struct product_axis *axis = &product->axes[i];
        const enum feed_status status = seek_axis(axis, axis->index + 1, error);
        if (status != FEED_END || i == 0)
            return status;
        if (seek_axis(axis, 0, error) == FEED_FAILED)
            return FEED_FAILED;
    }
}

static enum feed_status step(struct product *product, struct error *error)
{
    if (product->options->shuffle)
        return step_shuffled(product, error);
    if (product->position == 0)
        return jump(product, 0, error);
    return product->options->link ? step_linked(product, error) : step_crossed(product, error);
}

static bool has_blank(const struct product *product)
{
    for (size_t i = 0; i < product->options->source_count; i++) {
        const struct list *list = &product->lists[i];
        if (list->count == 0 || columns_are_blank(args_of(&list->record)))
            return true;
    }
    return false;
}

static void add_combination(const struct product *product, struct buffer *args)
{
    const size_t start = args->size;
    for (size_t i = 0; i < product->options->source_count; i++) {
        const struct list *list = &product->lists[i];
        if (list->count == 0)
            args_add(args, "", 0, args->size == start);
        struct args rest = args_of(&list->record);
        for (const char *value; (value = args_next_value(&rest));)
            args_add(args, value, strlen(value), args->size == start);
    }
}

enum feed_status product_next(struct product *product, struct buffer *args, struct error *error)
{
    do {
        const enum feed_status status = product->ended ? FEED_END : step(product, error);
        product->ended = status != FEED_MORE;
        if (product->ended)
            return status;
        product->position++;
    } while (product->options->skip_empty && has_blank(product));
    add_combination(product, args);
    return FEED_MORE;
}

bool product_is_waiting(const struct product *product)
{
    for (size_t i = 0; i < product->options->source_count; i++)
        if (!product->lists[i].ended && reader_is_waiting(&product->lists[i].reader))
            return true;
    return false;
}

void product_close(struct product *product)
{
    free(product->axes);
}
