/* The report of one job: a page that has no script, and needs no other file. */
#pragma once

#include "cli/view/lens.h"

bool sheet_write(struct lens *lens, const Wire__JobView *job, int fd, struct error *error);
