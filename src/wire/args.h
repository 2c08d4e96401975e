/* Encodes a task's arguments as one run of bytes, which is also its identity in the ledger. The
 * feed writes this form, and templates and views read it.
 *
 * A task has records (one line, or one combination of the sources), and a record has values (one
 * for each source or column). Each value is a tag byte, its text and a NUL. The tag is 'r' on a
 * record's first value and 'c' on the others. Values with the tag 'd' may come last. They are data,
 * which a function gets as its last words, and nothing else shows. Ledgers store this form, so it
 * never changes. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

struct args {
    const char *data;
    size_t size;
};

static inline struct args args_of(const struct buffer *buffer)
{
    return (struct args){buffer->data, buffer->size};
}

/* The value holds no NUL. */
void args_add(struct buffer *args, const char *value, size_t size, bool starts_record);
/* Takes the first value off rest; NULL when there is none, or the bytes are malformed. */
const char *args_next_value(struct args *rest);
/* The same for the data, which follows the values. */
const char *args_next_data(struct args *rest);
/* Takes the first record off rest; false when there is none. */
bool args_next_record(struct args *rest, struct args *record);
size_t args_count_values(struct args args);
/* Appends the values, unquoted, with a space between them. */
void args_join(struct args args, struct buffer *text);
