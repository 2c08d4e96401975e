/* All that the live views show, as JSON in which every string is legible. src/web/live.js has its
 * shape. The caller releases each result. */
#pragma once

#include "view/view_source.h"

#include <jansson.h>

/* Its detail is of that job or, if there is none such, of the first that has had a failure group.
 */
json_t *live_view_take(struct view_source *view_source, uint64_t job, struct error *error);
/* The detail alone: a job's failures and disputes. */
json_t *live_view_detail(struct view_source *view_source, uint64_t job, struct error *error);
