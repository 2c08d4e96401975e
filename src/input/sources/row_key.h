/* Finds the key of each line of a stream, for --shard, --bin and --group-by. A key is a column,
 * given by its number or its name, or else the whole line, and Perl may then change it. */
#pragma once

#include "input/perl/perl_helper.h"
#include "input/sources/pattern.h"

/* A zeroed one is closed. */
struct row_key {
    const char *option; /* for messages */
    size_t column;      /* from 1; 0 for the whole line, or until the name has been found */
    char *name;         /* or NULL */
    struct pattern *separator;
    int separator_byte; /* if the separator is that one byte; else -1 */
    struct buffer last_cell;
    struct perl_helper helper;
    size_t code; /* its number, if the helper has started */
};

/* The row includes its newline. */
typedef void row_key_visitor(void *context, const char *row, size_t row_size, const char *key,
                             size_t key_size);

/* Whether the text of a key begins with the name of a column, and so needs a header. */
bool row_key_is_named(const char *text);
/* It needs row_key_close() even after a failure. */
bool row_key_open(struct row_key *key, const char *option, const char *text, const char *colsep,
                  struct error *error);
/* Finds the named column, if there is one that has not yet been found. */
bool row_key_read_header(struct row_key *key, const char *header, size_t size, struct error *error);
/* Visits each line of the text, in order. A column that a line lacks is empty. */
bool row_key_walk(struct row_key *key, const char *text, size_t size, row_key_visitor *visit,
                  void *context, struct error *error);
void row_key_close(struct row_key *key);
