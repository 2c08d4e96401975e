/* Carries <muster/function.h> and its code inside the program, so that a --source program can
 * offer functions on a node that has no libmuster. The cache of programs writes it out beside
 * the source. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

/* Appends all of its text, for a cache's key. */
void embedded_runtime_add_text(struct buffer *text);
/* Appends what a compiler needs to use the embedded runtime in that directory. */
void embedded_runtime_add_words(const char *directory, struct words *command);
/* Blocks. */
bool embedded_runtime_write(const char *directory, struct error *error);
