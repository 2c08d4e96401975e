/* The projective space PG(s,k), numbered so that its hyperplanes are the shifts of one. */
#pragma once

#include "core/quorum/strategy.h"

/* Takes the least prime power k that gives a point for each group. */
void projective_lay_out(struct strategy *strategy);
