/* A range is up to RANGE_MAX_TASKS tasks of one job that travel as one: one message, one loan and
 * one row of the ledger. Their ids, seqs and leases are consecutive, and they differ in nothing
 * else but their arguments. So any node may split a range without telling another.
 *
 * A Task with a count is a range. Its args hold the arguments of each task, behind their size. A
 * Result with a count is for a range whose tasks have all succeeded, or have all been given back.
 * Its output is theirs in a row, and its lines say how long each ran and how much it wrote. Sizes
 * and times are varints. One task alone is never written as a range. */
#pragma once

#include "base/buffer.h"
#include "wire/job.pb-c.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

enum { RANGE_MAX_TASKS = 2048, RANGE_FULL_BYTES = 32768 };

static inline uint32_t range_count(const Wire__Task *task)
{
    return MAX(task->count, 1);
}

static inline uint32_t range_result_count(const Wire__Result *result)
{
    return MAX(result->count, 1);
}

static inline uint64_t range_last_id(const Wire__Task *task)
{
    return task->id + range_count(task) - 1;
}

/* Whether the job's tasks may be offered in ranges. */
bool range_applies(const Wire__Job *spec);

/* Appends one task's arguments to those of a range. */
void range_add_args(struct buffer *packed, const void *args, size_t size);
/* Gives the task that many packed arguments, which it borrows. */
void range_set_args(Wire__Task *task, ProtobufCBinaryData packed, uint32_t count);
/* Returns count tasks from the index first on. They borrow from the range, or from the one task. */
Wire__Task range_part(const Wire__Task *task, uint32_t first, uint32_t count);
/* Removes the first count tasks, which are not all, and returns them for the caller to free. */
Wire__Task *range_split(Wire__Task *task, uint32_t count);

/* Gathers the successes of consecutive tasks. A zeroed one is empty. */
struct range_writer {
    uint32_t count;
    uint64_t runtime_us;
    struct buffer lines;
    struct buffer bytes[2];
    Wire__Output outputs[2];
};

/* The outputs are the task's standard output and error. */
void range_write(struct range_writer *writer, uint64_t runtime_us,
                 const ProtobufCBinaryData outputs[2]);
/* Sets the count, the runtime and the output of the result, which then borrows from the writer. */
void range_writer_fill(struct range_writer *writer, Wire__Result *result);
void range_writer_free(struct range_writer *writer);

/* Visits the single tasks of a range, or the one task. They borrow from the range. */
struct range_reader {
    Wire__Task task;
    Wire__Result result;

    const Wire__Task *whole_task;
    const Wire__Result *whole_result;
    uint32_t index;
    ProtobufCBinaryData args, lines; /* still to be read */
    Wire__Output outputs[2];
    size_t taken[2];
};

/* The result is that of the same tasks, or NULL. */
void range_open(struct range_reader *reader, const Wire__Task *task, const Wire__Result *result);
/* Sets the reader's task and result to the next. False after the last. */
bool range_next(struct range_reader *reader);

/* Whether a peer's message is well formed, as the functions above assume. */
bool range_check_task(const Wire__Task *task);
bool range_check_result(const Wire__Result *result);
