/* Reads a row of `--results -.json`. Jansson cannot: outputs need not be UTF-8. */
#pragma once

#include <muster/job.h>

#include <stdbool.h>

struct job_row {
    struct muster_result result;
    const char **values; /* the caller's to free */
    size_t value_count;
};

/* The result points into line, which is changed. False if it is no such row. */
bool job_row_parse(struct job_row *row, char *line);
