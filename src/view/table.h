/* A job's tasks as a table, with a row for each and its last attempt. */
#pragma once

#include "view/view_source.h"

bool table_write(struct view_source *view_source, const Wire__JobView *job, bool json, int fd,
                 struct error *error);
