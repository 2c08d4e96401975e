/* Reads one page of a pool's jobs, or of a job's tasks, for the live views and the report. A page
 * is JSON with "rows" and "next", which is the cursor of the following page or 0. A search stops
 * after a short time, so its page may have few rows or none, and yet a next. */
#pragma once

#include "view/view_source.h"

#include <jansson.h>

/* No string is NULL, and an empty one filters nothing. */
struct listing_query {
    uint64_t cursor;
    uint32_t limit; /* of rows, from 1 */
    const char *search;
    /* The rest is for tasks. */
    uint64_t job;
    const char *stage;  /* "" for the last */
    const char *states; /* as for `muster tasks --state` */
    const char *group;  /* from listing_group_key() */
};

json_t *listing_jobs(struct view_source *view_source, const struct listing_query *query,
                     struct error *error);
json_t *listing_tasks(struct view_source *view_source, const struct listing_query *query,
                      struct error *error);
/* Names a group exactly, whatever bytes its cause has. */
json_t *listing_group_key(const Wire__FailureGroup *group);
/* Sets the stage_index of a request about a job. */
bool listing_find_stage(struct view_source *view_source, const char *stage, Wire__Request *request,
                        struct error *error);
