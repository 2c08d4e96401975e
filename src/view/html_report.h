/* Writes the report of one job as an HTML page that has no script and needs no other file.
 * report.h is its caller. */
#pragma once

#include "view/view_source.h"

bool html_report_write(struct view_source *view_source, const Wire__JobView *job, int fd,
                       struct error *error);
