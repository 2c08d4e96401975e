/* Takes a snapshot of all that `muster top` and `muster web` show, as JSON in which every string
 * has been sanitized. src/web/types.js documents its shape. The caller releases each result with
 * json_decref(). */
#pragma once

#include "view/view_source.h"

#include <jansson.h>

/* Its detail is of that job or, with 0, of the first that has failures or disputes. If there is no
 * such job, the detail is null and "missing" says which there are. */
json_t *live_view_take(struct view_source *view_source, uint64_t job, struct error *error);
/* The detail alone: a job's failures and disputes. */
json_t *live_view_detail(struct view_source *view_source, uint64_t job, struct error *error);
