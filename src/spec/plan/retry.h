/* Runs the failed and unfinished tasks of a pool's ended job again, with their files as they are
 * now on this machine. A file that cannot be read here keeps its stored copy. */
#pragma once

#include "client/pool/amender.h"

/* The order is a RETRY. The notes say which files have changed, and which could not be read. */
bool retry_job(struct session *session, const Wire__JobView *job, const Wire__Steer *order,
               struct file_notes *notes, struct error *error);
