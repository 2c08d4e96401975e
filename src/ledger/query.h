/* Reads a local run's job and its finished tasks from a ledger, for resuming it and for listing
 * past runs. It writes nothing. Failures stick in ledger->sql. */
#pragma once

#include "ledger/ledger.h"
#include "wire/message.h"

struct query_job {
    uint64_t id;
    Wire__Job *spec; /* the caller frees it */
    uint64_t started_unix_us;
    uint64_t last_task;
    bool sealed;
    bool halted;
    uint64_t total; /* as far as is known */
    uint64_t done;
    uint64_t failed;
    uint64_t running;
};

/* The newest job whose id is below before, or its first stage; false when there is none. */
bool query_job_before(struct ledger *ledger, uint64_t before, struct query_job *job);
bool query_job_is_finished(const struct query_job *job);
/* 0 when there is none. */
uint64_t query_last_job(struct ledger *ledger);

struct query_task {
    uint64_t id;
    uint64_t seq;
    const char *args; /* holds only during the visit */
    size_t args_size;
    bool failed;
    uint64_t start_unix_us;
    int32_t exit_code;
    int32_t signal;
    const char *trouble;
};

typedef void query_visitor(void *context, const struct query_task *task);

/* Visits the tasks that have a final result, in order. */
void query_finished_tasks(struct ledger *ledger, uint64_t job, query_visitor *visit, void *context);
