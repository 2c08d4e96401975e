/* A job's size is what it has put on the coordinator's disk: its rows, and its stored files, even
 * those that other jobs have too. The ledger adds to it with each write, so reading it costs
 * nothing. Output that only passes from one stage to the next is not counted. */
#pragma once

#include "ledger/sql.h"

/* About what a row takes beside its text and its messages, with its indexes. */
enum { JOB_SIZE_ROW_BYTES = 32 };

/* Measures the jobs that an older format has left without a size. blobs is the directory that has
 * the stored files, by their hashes. */
bool job_size_upgrade(struct sql *sql, const char *blobs, struct error *error);
