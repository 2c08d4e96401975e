/* Writes the sections of the HTML report on a job's failures and disputed votes. Each group has a
 * few examples with their output, and then a list of its other tasks, which is bounded. */
#pragma once

#include "view/view_source.h"

bool html_groups_add(struct buffer *page, struct view_source *view_source, uint64_t job,
                     struct error *error);
