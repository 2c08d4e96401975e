/* Puts one question to every node of this home's pool, for `muster each` and `muster nodes`, and
 * formats the nodes' names so that they are safe to print on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "wire/message.h"

/* Asks this home's pool, and waits. A refusal is a failure. The caller frees the result. */
Wire__Findings *node_query(Wire__Broadcast *broadcast, struct error *error);
/* The names, safe for a terminal, with commas between. The caller frees the result. */
NEVER_NULL char *node_query_list(char *const *names, size_t count);
/* Appends the name, and at least one space, to fill a column of a table. */
void node_query_add_cell(struct buffer *text, const char *name, size_t columns);
/* Names the silent nodes on standard error, if there are any. */
void node_query_say_silent(const Wire__Findings *findings);

/* muster nodes --probe. Returns the exit status. */
int node_query_probe(const char *algorithm, bool json);
