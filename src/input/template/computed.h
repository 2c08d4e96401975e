/* Stores what a task's Perl expressions gave, as the data of its arguments (wire/args.h). The
 * client evaluates each expression once, and whoever fills in a template only looks the result up.
 *
 * Each expression has a heading, and then its results, slot by slot. The heading is the number of
 * results for a slot, the number of slots (0 if the slot makes no difference) and the expression's
 * spelling. A result is q or u, for quoted or unquoted, and then its text. */
#pragma once

#include "wire/args.h"

#include <stdint.h>

void computed_add_heading(struct buffer *args, const char *spelling, size_t count, uint32_t slots);
/* The text holds no NUL. */
void computed_add_result(struct buffer *args, const char *text, size_t size, bool unquoted);
/* The arguments without the results, which is what a task is known by. */
struct args computed_strip(struct args args);

/* The data of one task, for looking up. A zeroed one is empty. */
struct computed {
    const char **items;
    size_t count;
};

struct computed computed_index(struct args args);
/* The result for the value with that index, or NULL if there is none for this slot. */
const char *computed_find(const struct computed *computed, const char *spelling, size_t size,
                          size_t index, uint32_t slot, bool *unquoted);
void computed_free(struct computed *computed);
