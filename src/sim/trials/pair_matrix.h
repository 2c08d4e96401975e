/* Reads a matrix for `muster sim match`, with a row for each server and a column for each client. A
 * cell is P:Q, the posts and the queries of that pair, and Q alone stands for 1:Q. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum { PAIR_MATRIX_MAX_SIDE = 1000 };

struct pair_matrix {
    uint32_t rows, columns; /* 0 if it was not given */
    double *numbers;        /* two for each cell, row by row */
};

/* Numbers are from 0 to most, or with whole from 1. Free it after a failure too. */
bool pair_matrix_read(struct pair_matrix *matrix, const char *path, uint32_t most, bool whole,
                      struct error *error);
/* The matrix repeats to cover every node. One that was not given has 1 everywhere. */
double pair_matrix_at(const struct pair_matrix *matrix, uint32_t server, uint32_t client,
                      uint32_t party);
void pair_matrix_free(struct pair_matrix *matrix);
