/* Writes a job's tasks as CSV or JSON, with a row for each task and its last attempt, in bounded
 * memory. No cell of the CSV can run as a spreadsheet's formula. report.h is its caller. */
#pragma once

#include "view/view_source.h"

bool table_write(struct view_source *view_source, const Wire__JobView *job, bool json, int fd,
                 struct error *error);
