/* Notices the rows of a sheet that describe its data and are not part of it: units below the
 * header, and totals at the foot. They have the header's width, and so would run as tasks. */
#pragma once

#include "base/error.h"
#include "wire/args.h"

#include <stdint.h>

/* A zeroed one has seen no row. */
struct annotation {
    uint64_t row_count;
    double *sums; /* of each column so far; NAN once it has had a cell that is no number */
};

/* Takes each row of the sheet in turn, all of one width. It fails for a row that is no data. */
bool annotation_check(struct annotation *annotation, struct args row, struct error *error);
void annotation_free(struct annotation *annotation);
