/* Reads jobs, tasks and results from a ledger, one bounded page at a time, for the coordinator's
 * query server and for the views of a local run. Each function adds to a response that came from
 * proto_new(). Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

enum {
    BROWSE_PAGE_ROWS = 1024,
    /* A page ends with the row that passes either of these. */
    BROWSE_PAGE_BYTES = 1 << 20,
    BROWSE_PAGE_BLOB_BYTES = 64 << 20,
    BROWSE_OPEN_JOBS = 100,
    BROWSE_ENDED_JOBS = 20,
};

/* NULL if there is no such job. The view belongs to the response, and lacks its command. */
Wire__JobView *browse_job(struct sql *sql, uint64_t job, Wire__Response *page);
/* As browse_job(), for the job that the request has the number or the name of. If there is none,
 * the page's refusal says which exist. */
Wire__JobView *browse_find_job(struct sql *sql, const Wire__Request *request, Wire__Response *page);
/* The command of a job as its view has it. The caller frees it. */
char *browse_describe(const Wire__Job *spec);
void browse_command(struct sql *sql, Wire__JobView *view);
/* Answers JOBS. The page of a search may be empty and yet have more behind it. */
void browse_jobs(struct sql *sql, const Wire__Request *request, Wire__Response *page);
uint64_t browse_count_jobs(struct sql *sql);
/* Answers TOTALS, but for the store. */
NEVER_NULL Wire__Totals *browse_totals(struct sql *sql);
/* The open jobs, newest first and with those that run preferred; then the last to have ended. */
void browse_overview(struct sql *sql, Wire__Response *page);
/* Answers ATTEMPTS or PROGRESS, after browse_job(). The next page of attempts follows the cursor
 * and the number of the last attempt. is_alive says that a process runs the ledger's jobs. */
void browse_attempts(struct sql *sql, const Wire__Request *request, bool is_alive,
                     Wire__Response *page);
/* The id of the stage's task. If there is none, it is 0, and the page's refusal says which exist.
 */
uint64_t browse_find_task(struct sql *sql, uint64_t job, uint64_t seq, Wire__Response *page);
/* What the task's last attempt has left, or NULL. The caller frees it. */
Wire__Result *browse_evidence(struct sql *sql, uint64_t job, uint64_t task);
/* Of one stage: first a page with its specification, and then its tasks by id. */
void browse_tasks(struct sql *sql, const Wire__Request *request, Wire__Response *page);
/* Outcomes in the order of acceptance. */
void browse_accepted(struct sql *sql, const Wire__Request *request, Wire__Response *page);
/* Outcomes in input order. A page may be empty and yet have more behind it. For a job in stages,
 * browse_job() comes first. */
void browse_output(struct sql *sql, const Wire__Request *request, Wire__Response *page);
/* True also after a failure, so that nothing is swept in doubt. */
bool browse_needs_blob(struct sql *sql, const void *hash, size_t size);

/* False if there is no such job. The caller frees the owner either way. */
bool browse_job_owner(struct sql *sql, uint64_t job, char **owner, bool *confined);
/* Whether one of the owner's jobs names the blob. */
bool browse_owns_blob(struct sql *sql, const char *owner, const void *hash, size_t size);
/* Whether a job or a stage that names the blob passes the test. */
bool browse_any_job_of_blob(struct sql *sql, const void *hash, size_t size,
                            bool (*test)(void *context, uint64_t job), void *context);
/* Marks the view as the request's asker should see it, or replaces it with one that hides what they
 * may not read. Returns the view that is then in that place. */
Wire__JobView *browse_show_to(const Wire__Request *request, Wire__JobView **place);
