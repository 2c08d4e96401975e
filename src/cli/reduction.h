/* Combines the numbers that the nodes printed into one, such as their sum, for `muster each
 * --reduce`. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

enum reduction { REDUCTION_MIN, REDUCTION_MAX, REDUCTION_SUM, REDUCTION_MEAN, REDUCTION_MEDIAN };

/* A long double holds every 64-bit count exactly, where it is wider than a double. */
struct reading {
    long double value;
    size_t nodes;
};

bool reduction_named(const char *name, enum reduction *reduction);
/* False unless the output is one finite decimal number, with any blanks around it. */
bool reduction_read(ProtobufCBinaryData output, long double *value);
/* Sorts the readings, of which there is at least one. */
long double reduction_of(enum reduction reduction, struct reading *readings, size_t count);
