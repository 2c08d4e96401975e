/* Draws the charts of the HTML report as inline SVG. Their size is bounded, however many runs
 * the profile has; it must have at least one. */
#pragma once

#include "base/buffer.h"
#include "view/profile.h"

enum {
    CHART_MAX_DRAWN_RUNS = 5000, /* past that, a shade shows how busy a slot was */
    CHART_STAGE_COLOURS = 4,
};

void chart_timeline(struct buffer *page, const struct profile *profile);
void chart_spread(struct buffer *page, const struct profile *profile);
/* The CSS class of a run's colour. */
const char *chart_colour(enum profile_outcome outcome, size_t stage);
