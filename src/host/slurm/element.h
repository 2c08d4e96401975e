/* Tells apart the runs that a scheduler or launcher starts with one command in one directory: the
 * elements of a job array, and ranks that each run by themselves. */
#pragma once

#include "base/alloc.h"

/* As "element 7" or "rank 3", or "" for any other run. It is the same when the array is submitted
 * again, and names no job. Ledgers store it, so its form never changes. The caller frees it. */
NEVER_NULL char *element_name(void);
