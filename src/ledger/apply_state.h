/* One transaction of apply_writes(), shared by the files that implement it: apply.c has the
 * writes about jobs and members, apply_task.c those about tasks and results, and apply_reopen.c
 * those that let an ended job go on. Failures stick in sql. */
#pragma once

#include "ledger/apply.h"
#include "wire/message.h"

/* Changes to one job's counts, which are written once a transaction. */
struct job_counts {
    uint64_t job;
    int64_t tasks;
    int64_t done;
    int64_t failed;
    int64_t reused;
    uint64_t bytes;
};

struct transaction {
    struct sql *sql;
    uint64_t unix_ms;
    struct job_counts job_counts;
    struct buffer scratch;
    struct deque blobs;
    struct deque *loaded;
    Wire__Write *finished[SQL_BATCH_ROWS]; /* accepted results, to be written together */
    size_t finished_count;
    uint64_t job_without_ranges; /* the last that was found to be so, or 0 */
    bool removed;
};

/* Returns the pending changes to this job's counts. Those of another job are written first. */
struct job_counts *apply_job_counts(struct transaction *transaction, uint64_t job);
/* Adds a row, which holds or names that many bytes, to the job's size (job_size.h). */
void apply_count_row(struct transaction *transaction, uint64_t job, uint64_t bytes);
/* The store keeps the gathered blobs for as long as the job is in the ledger. */
void apply_refer_to_blobs(struct transaction *transaction, uint64_t job);
void apply_offer(struct transaction *transaction, const Wire__Offer *offer);
void apply_supersede(struct transaction *transaction, const Wire__Piece *piece);
void apply_finished_range(struct transaction *transaction, const Wire__Piece *piece);
/* Writes the accepted results that wait in finished, and frees them. */
void apply_finished(struct transaction *transaction);
/* Gives a task that is not done the number and the files of this one. */
void apply_replace_task(struct transaction *transaction, uint64_t job, const Wire__Task *task);

/* result_query.c */
void result_query_remember(struct sql *sql, const Wire__Piece *piece, int64_t outcome);
void result_query_answer(struct transaction *transaction, const Wire__ResultQuery *query);

/* apply_reopen.c */
void apply_amendment(struct transaction *transaction, const Wire__Offer *offer);
void apply_retry(struct transaction *transaction, const Wire__Steer *retry);
void apply_reopen(struct transaction *transaction, const Wire__Reopen *request);

/* The record may be NULL. */
void apply_steering(struct transaction *transaction, uint64_t job, const Wire__Steering *steering);
void apply_evidence(struct transaction *transaction, uint64_t job, const Wire__Result *result);
/* Adds an answer for the core, and returns it to be filled in. */
Wire__Loaded *apply_answer(struct transaction *transaction, uint64_t job);
