/* This is where a worker fetches a task's files. task_fetch_begin() asks store/blob_transfer.h
 * for the blobs that this node lacks, and then has task_files.h put them in the attempt's
 * directory. A file that has gone from the cache is fetched again, and an attempt whose files do
 * not fit on the disk waits for another attempt to end. The files that all of a job's tasks
 * share are fetched earlier, in runner_job.c. */
#pragma once

#include "node/worker/running_task.h"

/* Ends in running_task_proceed(), with the result set if the attempt cannot start, unless the
 * attempt is freed while its phase is RUNNING_TASK_FETCHING. */
void task_fetch_begin(struct running_task *running);
/* An attempt has ended, so those that wait for its files or its room on the disk go on, oldest
 * first. */
void task_fetch_wake(struct runner *runner);
