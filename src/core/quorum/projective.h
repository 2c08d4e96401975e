/* Lays out the projective space PG(s,k) for strategy.c. Its points are numbered so that every
 * hyperplane is a shift of one, which is therefore all that needs to be stored. */
#pragma once

#include "core/quorum/strategy.h"

/* Takes the least prime power k that gives a point for each group. */
void projective_lay_out(struct strategy *strategy);
