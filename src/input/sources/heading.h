/* Finds the header of a sheet, and the separator of its cells.
 *
 * People put titles above the header, and spreadsheets save with semicolons or tabs. The names that
 * the command uses show which row and which separator are meant. */
#pragma once

#include "input/sources/columns.h"

enum { HEADING_MAX_LINES = 50 }; /* in which the header is looked for */

/* Takes a spreadsheet's first line of the form sep=; if it is there, and uses that separator. */
bool heading_read_separator(struct columns *columns, struct reader *reader, struct error *error);
/* Moves the reader to the header, and makes columns split rows as the header needs. If no row has
 * the names that the command uses, the header is the first row that is not empty. It fails if
 * the row that fits the command best could as well be data. */
bool heading_find(struct columns *columns, struct reader *reader, struct error *error);
