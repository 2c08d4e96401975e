/* Compares a header's cell with a name in braces as a person would, so that `Sample ID ` is
 * {sample_id}. The search for a header and the templates share this rule. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns label without its leading blanks, and sets *size to leave out the trailing ones. A
 * no-break space counts as a blank. */
const char *label_trim(const char *label, size_t *size);
/* Whether the first size bytes of name are the label, apart from the blanks around it, the case of
 * ASCII letters, and the choice among a space, a hyphen and an underscore. */
bool label_matches(const char *label, const char *name, size_t size);
