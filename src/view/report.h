/* Writes the report of one job to a descriptor, as HTML, CSV or JSON. `muster report` and the
 * web dashboard both call it. */
#pragma once

#include "view/view_source.h"

enum report_format { REPORT_HTML, REPORT_CSV, REPORT_JSON };

bool report_write(struct view_source *view_source, uint64_t job, enum report_format format, int fd,
                  struct error *error);
