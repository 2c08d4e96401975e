/* The command lines of every command but run and submit. A command lists its options once, in a
 * table of flags, and glibc's argp both parses the words and lays out --help from that table.
 * Options may stand anywhere among the operands. They must be spelled in full, so that a new one
 * never changes what a script means. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/* One option. It sets one of given, value and values. */
struct flag {
    const char *name;     /* as "--json" */
    const char *argument; /* what --help calls its value, as "TIME" */
    const char *help;     /* NULL leaves it out of --help */
    bool *given;
    const char **value;
    struct words *values; /* for one that may be repeated */
    char letter;          /* if it is also spelled as in `muster run`: -j 4 or -j4 */
    bool once;            /* a node does not keep it for its next start; see saved_options.h */
};

/* The prose of --help, which has the options between the description and the epilogue. */
struct flags_help {
    const char *synopsis;    /* what follows "Usage: " */
    const char *description; /* one paragraph, which argp wraps */
    const char *epilogue;    /* it includes an example */
};

enum { FLAGS_MAX_OPERANDS = 4 };

struct flags {
    const char *command;
    const struct flags_help *help;
    const struct flag *list; /* ends with a zeroed one; may be NULL */
    size_t min_operands;
    size_t max_operands;
    bool ends_at_operand; /* the one past max_operands begins a command, with its own options */
    struct words *more_operands;              /* if set, it takes those past max_operands */
    const char *operands[FLAGS_MAX_OPERANDS]; /* out; NULL past the last */
    size_t taken;                             /* out: the words before that command */
    int status;                               /* out: what to exit with, after false */
};

/* False when the command is over: the help was printed, or a mistake was named. */
bool flags_parse(struct flags *flags, size_t count, char *const *argv);
/* Appends the text of --help. */
void flags_describe(const struct flags_help *help, const struct flag *list, struct buffer *text);
/* Appends only the options, in the list's order. Here a name may also be a letter, as "-L". */
void flags_describe_list(const struct flag *list, struct buffer *text);
/* Returns a copy of the first operand, or else of MUSTER_TOKEN, or NULL; the caller frees it. The
 * operand itself is overwritten with stars, since every user can read a command line. */
char *flags_take_token(const struct flags *flags);
/* The words before the first "--", or all. */
size_t flags_count_own(size_t count, char *const *argv);
