/* The sorting of votes, for a ballot that belongs to no job. */
#pragma once

#include "core/batch/ballot.h"

/* Adds the vote, which stays the caller's. Returns how many say the same, byte for byte. */
size_t faction_join(struct ballot *ballot, struct vote *vote);
