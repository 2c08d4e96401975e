/* Rewrites what --rpl and --parens define as plain {= =} expressions, before any template is
 * parsed. So a job's templates need nothing but their own text. */
#pragma once

#include "base/error.h"
#include "base/words.h"

/* As typed. */
struct rules {
    struct words definitions; /* --rpl */
    const char *parens;       /* or NULL */
};

/* The caller frees the result. */
char *rules_rewrite(const struct rules *rules, const char *text, struct error *error);
/* The same for a command, in place. Words over which one expression is spread become one word. */
bool rules_rewrite_words(const struct rules *rules, struct words *words, struct error *error);
