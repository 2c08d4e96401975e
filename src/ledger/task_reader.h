/* Reads a job's tasks one at a time in the order of their ids, whether the ledger keeps them singly
 * or in ranges. Every listing of tasks goes through it. Failures stick in sql. */
#pragma once

#include "ledger/ledger.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>
#include <stdint.h>

/* Its pointers hold only during the visit. */
struct task_row {
    const Wire__Task *task; /* its attempt is the last that has ended */
    enum ledger_task_state state;
    uint64_t outcome; /* the cursor of its outcome, or 0 if it has none */
    bool halts;
    /* If it is wanted and the task is final. Without an outcome, it has only what attempt has. */
    const Wire__Result *result;
};

struct task_reader {
    uint64_t job;
    uint64_t first; /* the id at which to begin */
    uint64_t end;   /* rows that begin at this id or later are not read; 0 for no end */
    unsigned skips; /* a bit for each enum ledger_task_state */
    bool failed_only;
    bool wants_results;
    void *context;
    bool (*visit)(void *context, const struct task_row *row); /* false ends the reading */
};

void task_reader_run(struct sql *sql, const struct task_reader *reader);
/* The task that users know by that number, or 0. */
uint64_t task_reader_find_seq(struct sql *sql, uint64_t job, uint64_t seq);
