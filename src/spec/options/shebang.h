/* Turns the arguments that a script's first line gives, under --shebang or --shebang-wrap, into an
 * ordinary command line. */
#pragma once

#include "base/error.h"
#include "base/words.h"

bool shebang_is_given(size_t count, char *const *argv);
/* A wrapped script's arguments are items or else, as for sem, part of its one command. */
bool shebang_rewrite(size_t count, char *const *argv, bool has_items, struct words *words,
                     struct error *error);
