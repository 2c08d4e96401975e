#include "cli/reduction.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool reduction_named(const char *name, enum reduction *reduction)
{
    static const char *const names[] = {[REDUCTION_MIN] = "min",
                                        [REDUCTION_MAX] = "max",
                                        [REDUCTION_SUM] = "sum",
                                        [REDUCTION_MEAN] = "mean",
                                        [REDUCTION_MEDIAN] = "median"};
    for (*reduction = 0; *reduction < COUNT_OF(names); ++*reduction)
        if (strcmp(name, names[*reduction]) == 0)
            return true;
    return false;
}

bool reduction_read(ProtobufCBinaryData output, long double *value)
{
    if (!output.len)
        return false;
    char *text = alloc_bytes(output.data, output.len), *end;
    *value = strtold(text, &end);
    const bool is_number = end != text && !end[strspn(end, " \t\r\n")] &&
                           strspn(text, " \t\r\n0123456789+-.eE") == output.len &&
                           fabsl(*value) < 1e300L;
    free(text);
    return is_number;
}

static int by_value(const void *left_item, const void *right_item)
{
    const struct reading *left = left_item, *right = right_item;
    return left->value < right->value ? -1 : left->value > right->value;
}

static long double value_at(const struct reading *readings, size_t rank)
{
    for (; rank >= readings->nodes; readings++)
        rank -= readings->nodes;
    return readings->value;
}

long double reduction_of(enum reduction reduction, struct reading *readings, size_t count)
{
    qsort(readings, count, sizeof *readings, by_value);
    long double sum = 0;
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++) {
        sum += readings[i].value * (long double)readings[i].nodes;
        nodes += readings[i].nodes;
    }
    switch (reduction) {
    case REDUCTION_MIN:
        return readings[0].value;
    case REDUCTION_MAX:
        return readings[count - 1].value;
    case REDUCTION_SUM:
        return sum;
    case REDUCTION_MEAN:
        return sum / (long double)nodes;
    default:
        return (value_at(readings, (nodes - 1) / 2) + value_at(readings, nodes / 2)) / 2;
    }
}
