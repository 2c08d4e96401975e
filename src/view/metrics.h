/* Describes the pool in Prometheus's text format, for the page /metrics of `muster web`. No series
 * is of a job, so their number grows only with the nodes. */
#pragma once

#include "view/view_source.h"

/* If the pool does not answer, the text has only muster_up, which is 0. */
void metrics_add(struct view_source *view_source, struct buffer *text);
