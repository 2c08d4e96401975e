/* Writes --results as one CSV, TSV or JSON file with a row for each task, for results.h. It
 * keeps every byte of an output, in bounded memory. */
#pragma once

#include "client/output/record.h"

struct results_table;

/* Whether name ends in .csv, .tsv or .json. */
bool results_table_is_named(const char *name);
/* columns names the values, and must outlive the table. */
struct results_table *results_table_open(const char *name, const struct words *columns, bool resume,
                                         struct error *error);
bool results_table_write(struct results_table *table, const struct record *record,
                         struct error *error);
void results_table_close(struct results_table *table);
