/* The report of one job: a page that has no script, and needs no other file. */
#pragma once

#include "view/view_source.h"

bool html_report_write(struct view_source *view_source, const Wire__JobView *job, int fd,
                       struct error *error);
