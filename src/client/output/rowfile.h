/* A file that grows by whole rows, for the job log and the tables of --results. A row that
 * cannot be finished is taken back, so a reader never finds half of one between two others. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

enum rowfile_mode {
    ROWFILE_REPLACE,
    ROWFILE_APPEND,
    ROWFILE_RESUME,        /* appends, after dropping a last row that a crash cut short */
    ROWFILE_RESUME_QUOTED, /* the same, where a newline in double quotes ends no row */
};

struct rowfile {
    struct buffer row; /* the caller adds to it; rowfile_spill() may empty it */
    bool empty;        /* it has no row yet, so a header is due */
    char *path;        /* NULL for standard output */
    int fd;
    off_t row_offset; /* where the row in progress starts, or -1 while none of it is written */
};

/* A NULL path is standard output. */
struct rowfile *rowfile_open(const char *path, enum rowfile_mode mode, struct error *error);
/* Writes the row so far if it has grown large, which keeps memory flat. */
bool rowfile_spill(struct rowfile *rowfile, struct error *error);
/* Adds the newline and writes what is left of the row. */
bool rowfile_end_row(struct rowfile *rowfile, struct error *error);
/* Takes back the row in progress. A failed write does so by itself. */
void rowfile_drop_row(struct rowfile *rowfile);
void rowfile_close(struct rowfile *rowfile);
