/* Gives a member the new address of its coordinator. An uplink that has lost its link reads the
 * address again, so a process that is running follows too. Both calls block. */
#pragma once

#include "base/error.h"

/* Whether the coordinator of the pool in which that directory is enrolled answers at the address.
 */
bool redirect_check(const char *directory, const char *address, struct error *error);
/* The address takes the place of all that the directory has, also of those of relays. */
bool redirect_store(const char *directory, const char *address, struct error *error);
