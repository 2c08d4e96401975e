/* Jobs whose tasks start together. None is lent until each can have a slot, so two such jobs never
 * hold a part of the pool each. The first in line keeps freed slots from jobs of no higher
 * priority, or it would never find enough of them free at once. */
#pragma once

#include "core/coordinator/job.h"

struct coordinator;

/* Sets which jobs stand back. Returns the gang that can start now, which still does, or NULL. */
struct job *gang_arrange(const struct coordinator *coordinator);
