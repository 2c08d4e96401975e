/* Stores each task's output as GNU parallel's --results does: in a tree of files, in named
 * files, or in one CSV, TSV or JSON table. The presenter writes to it, and a resumed run asks it
 * what is already stored. */
#pragma once

#include "client/output/record.h"

struct results;

/* With resume, a table is continued, not replaced. */
struct results *results_open(const char *name, const Wire__Syntax *syntax, bool resume,
                             struct error *error);
/* Stores the task's output in flat memory. Its files are whole before they have their names. */
bool results_write(struct results *results, const struct record *record, struct error *error);
/* Whether a past run stored this task. Another thread may be writing meanwhile. */
bool results_exist(const struct results *results, const struct template_values *values);
/* The first of the task's own files that is missing, or NULL. The caller frees it. */
char *results_find_missing(const struct results *results, const struct template_values *values);
/* The template_use bits of its name. */
unsigned results_uses(const struct results *results);
/* The file that has the task's standard output, or NULL with a table. The caller frees it. */
char *results_stdout_path(const struct results *results, const struct template_values *values);
void results_close(struct results *results);
