/* A pool's job, as commands name it and speak of it. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <stdbool.h>

/* False unless text is a number from 1. */
bool pool_job_parse_id(const char *text, uint64_t *id);
/* For a job that lacks items: says how much it has, and how to supply the rest. */
void pool_job_say_missing(const Wire__JobView *job);
/* For an ended job: if it has work left, says so with the cure, and returns true. */
bool pool_job_say_unfinished(const Wire__JobView *job);
const char *pool_job_state(const Wire__JobView *job);
/* For a command that ends without having cancelled its job. */
void pool_job_say_left(uint64_t job);
/* Says what went wrong with an ended job, if anything, and returns the exit status. */
int pool_job_conclude(const Wire__JobView *job, bool quiet);
