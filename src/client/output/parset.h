/* Writes a run's outputs as shell assignments, which the shell function parset evaluates. Every
 * output is quoted, so that it stays data. */
#pragma once

#include "client/output/record.h"

struct parset;

/* The text is var or assoc, a comma, and an array's name or several variables' names. */
struct parset *parset_open(const char *text, struct error *error);
/* Appends the assignment of one task's standard output. */
bool parset_assign(struct parset *parset, const struct record *record, struct buffer *code,
                   struct error *error);
/* Appends what must come before any assignment. */
void parset_begin(const struct parset *parset, struct buffer *code);
void parset_close(struct parset *parset);
