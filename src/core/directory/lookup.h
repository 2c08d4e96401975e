/* Carries out the directory's queries, for directory.c. Any column meets every row. So where a
 * member of one is silent and nothing has been found, the next round asks another, and the grid
 * needs no redundancy of its own. */
#pragma once

#include "wire/message.h"

struct directory;

void lookup_hear(struct directory *directory, const Wire__Directory *answer);
void lookup_advance_all(struct directory *directory);
void lookup_free(void *pointer);
