/* Notices braces that were probably meant as a replacement string. */
#pragma once

#include "base/words.h"
#include "input/mark.h"

/* Looks at word[offset], for which mark_parse() gave mark, and may add a warning. */
void typo_check(const Wire__Syntax *syntax, const char *word, size_t offset,
                const struct mark *mark, struct words *warnings);
