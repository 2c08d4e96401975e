/* Sends a run's results to the program that embeds it, in place of printing them. They travel as
 * the coordinator's own messages do: each frame holds a Message with a Piece. A task's last piece
 * has its result. If its output is large, pieces with chunks come first. */
#pragma once

#include "client/output/record.h"

/* Small frames gather in unsent, until the flush. Both calls may block. After a failure, errno
 * tells whether the reader has gone. */
bool result_stream_write(int fd, struct buffer *unsent, const struct record *record,
                         struct error *error);
bool result_stream_flush(int fd, struct buffer *unsent, struct error *error);
/* For a job that is left with the pool: a Stored, which says that it is durable under this number.
 */
bool result_stream_write_job(int fd, uint64_t job, struct error *error);
