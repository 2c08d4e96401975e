/* The command lines of every command but run and submit: long options, anywhere among operands. */
#pragma once

#include "base/words.h"

/* Each flag sets one of given, value and values. */
struct flag {
    const char *name; /* as "--json" */
    bool *given;
    const char **value;
    struct words *values; /* for one that may be repeated */
    char letter;          /* if it is also spelled as in `muster run`: -j 4 or -j4 */
    bool once;            /* a node does not keep it for its next start; see saved_options.h */
};

enum { FLAGS_MAX_OPERANDS = 4 };

struct flags {
    const char *command;
    const char *usage;       /* the text of --help */
    const struct flag *list; /* ends with a zeroed one; may be NULL */
    size_t min_operands;
    size_t max_operands;
    bool ends_at_operand; /* which begins a command, whose options are its own */
    const char *operands[FLAGS_MAX_OPERANDS]; /* out; NULL past the last */
    size_t taken;                             /* out: the words before that command */
    int status;                               /* out: what to exit with, after false */
};

/* False when the command is over: the help was printed, or a mistake was named. */
bool flags_parse(struct flags *flags, size_t count, char *const *argv);
/* Returns a copy of the first operand, or else of MUSTER_TOKEN, or NULL; the caller frees it. The
 * operand itself is overwritten with stars, since every user can read a command line. */
char *flags_take_token(const struct flags *flags);
/* The words before the first "--", or all. */
size_t flags_count_own(size_t count, char *const *argv);
