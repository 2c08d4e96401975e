/* Waits for a pool's job and reads its results in input order, for muster_job_open(). It uses the
 * client library in the program's own process, and changes none of the program's signal handlers.
 * Failures are left in api_error(). */
#pragma once

#include "api/job_result.h"

struct job_reader;

/* Returns once the job has ended. NULL if there is no such job, or it was not carried out. */
struct job_reader *job_reader_open(uint64_t job, FILE *messages);
/* The result lasts until the next call. NULL at the end, or after a failure. */
const struct muster_result *job_reader_next(struct job_reader *reader, struct job_result *result);
/* Frees the reader. Returns the job's exit status, or -1 if a result could not be read. */
int job_reader_close(struct job_reader *reader);
