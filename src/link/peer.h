/* Says which names a node may have, and chooses the default. Both ends of an enrolment check a
 * name with it, so an accepted name is safe to print and fits in a certificate. */
#pragma once

#include "link/link.h"

bool peer_check_name(const char *name, struct error *error);
/* This host's name up to its first dot, made valid. */
void peer_default_name(char name[LINK_MAX_NAME_BYTES + 1]);
