/* Follows a shell's quoting through a command, to find the quote context that each value needs.
 * template.c runs it once, when it parses a command. */
#pragma once

#include "input/template/quote_context.h"

#include <stdint.h>

enum { SCAN_MAX_DEPTH = 32 }; /* of quotes and substitutions inside one another */

/* One byte of the command, or the place of a value. */
struct scan_cell {
    struct quote_context *quote_context; /* for the place of a value, and otherwise NULL */
    uint32_t scope; /* set by the scan: equal for blanks in one construct, 0 outside all */
    bool quoted;    /* set by the scan: it is in a string, a here-document or a comment */
    char byte;
};

/* Fills in the quote contexts and the scopes. Fails only past SCAN_MAX_DEPTH. */
bool scan_command(struct scan_cell *cells, size_t count, enum quote_dialect dialect,
                  struct error *error);
