/* The table of every option of `muster run`, including those of GNU parallel that it refuses. The
 * scanner, the keys of a job file and --help all read it, so an option is declared only here. */
#pragma once

#include "spec/options/options_values.h"

enum options_form {
    OPTIONS_REFUSED,
    OPTIONS_IGNORED,
    OPTIONS_SETS_BOOL,      /* stores constant */
    OPTIONS_SETS_INT,       /* stores constant in an enum or a protobuf_c_boolean */
    OPTIONS_COUNTS,         /* adds 1 to an int, up to constant */
    OPTIONS_READS_VALUE,    /* needs a value */
    OPTIONS_READS_OPTIONAL, /* takes the next word unless it is an option; else preset */
    OPTIONS_READS_NUMBER,   /* takes what follows if it is a number; else preset */
};

/* The parts of --help, in their order. */
enum options_section {
    OPTIONS_HELP_INPUT,
    OPTIONS_HELP_REPLACEMENT,
    OPTIONS_HELP_OUTPUT,
    OPTIONS_HELP_CONTROL,
    OPTIONS_HELP_SSH,
    OPTIONS_HELP_RANKS,
    OPTIONS_HELP_POOL,
    OPTIONS_HELP_FILES,
    OPTIONS_HELP_RESUMING,
    OPTIONS_HELP_SECTIONS
};

struct options_row {
    const char *names; /* with spaces between them; the first is the usual one */
    size_t offset;     /* of its field in struct options_storage */
    options_reader *read;
    const char *preset;
    const char *argument; /* what --help calls its value */
    const char *help;     /* NULL leaves it to the manual page */
    enum options_section section;
    enum options_form form;
    int constant;
};

/* NULL past the last row. */
const struct options_row *options_table_at(size_t index);
/* name is what followed "--". GNU parallel's names may be cut short, and in any case. */
const struct options_row *options_table_find_long(const char *name, struct error *error);
const struct options_row *options_table_find_short(char letter, struct error *error);
