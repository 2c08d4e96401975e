/* Finds this machine's compilers, and words the abilities that a worker has and that a job's
 * code needs. The scheduler compares those phrases for equality, so both sides must get them
 * from here. */
#pragma once

#include "base/words.h"
#include "wire/program.pb-c.h"

/* Appends the compiler's absolute path, and any words that follow it in $CC or $CLANG. */
bool toolchain_find(Wire__Program__Kind kind, struct words *command);
void toolchain_list_abilities(struct words *abilities);
/* Adds what a node needs for this code, unless it is listed. Of an executable, the first bytes
 * do. */
void toolchain_list_needs(Wire__Program__Kind kind, const char *code, size_t size,
                          struct words *abilities);
