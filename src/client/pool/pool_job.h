/* How a pool's job is named and described, so that the commands, the views and libmuster all use
 * the same words and exit statuses for it. The functions that say something write to standard
 * error. */
#pragma once

#include "base/error.h"
#include "wire/message.h"

#include <stdbool.h>

/* False unless text is a number from 1. */
bool pool_job_parse_id(const char *text, uint64_t *id);
/* Finds a stage of the job by its name. With "", it is the last, or 0 for a job without stages. */
bool pool_job_find_stage(const Wire__JobView *job, const char *name, uint32_t *index,
                         struct error *error);
/* For a job that lacks items: says how much it has, and how to supply the rest. */
void pool_job_say_missing(const Wire__JobView *job);
/* For an ended job: if it has work left, says so with the cure. */
void pool_job_say_unfinished(const Wire__JobView *job);
const char *pool_job_state(const Wire__JobView *job);
/* For a command that ends without having cancelled its job. */
void pool_job_say_left(uint64_t job);
/* The exit status for someone who has waited for the ended job, or -1 if it was cancelled, was
 * stopped with work left, or could not be carried out. */
int pool_job_waiter_status(const Wire__JobView *job, struct error *error);
/* Says what went wrong with an ended job, if anything, and returns the exit status. */
int pool_job_conclude(const Wire__JobView *job, bool quiet);
