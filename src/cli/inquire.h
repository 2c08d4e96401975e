/* What `muster each` and `muster nodes --probe` share. */
#pragma once

#include "base/error.h"
#include "wire/message.h"

#include <jansson.h>

/* Asks this home's pool, and waits. A refusal is a failure. The caller frees the result. */
Wire__Findings *inquire(Wire__Canvass *canvass, struct error *error);
/* The names, safe for a terminal, with commas between. The caller frees the result. */
NEVER_NULL char *inquire_list(char *const *names, size_t count);
json_t *inquire_names_as_json(char *const *names, size_t count);
/* Names the silent nodes on standard error, if there are any. */
void inquire_say_silent(const Wire__Findings *findings);

/* muster nodes --probe. Returns the exit status. */
int inquire_probe(const char *algorithm, bool json);
