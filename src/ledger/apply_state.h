/* What apply.c, which has the writes about jobs, shares with apply_task.c. */
#pragma once

#include "ledger/apply.h"
#include "wire/message.h"

/* Changes to one job's counts, which are written once a transaction. */
struct job_counts {
    uint64_t job;
    int64_t tasks;
    int64_t done;
    int64_t failed;
};

struct transaction {
    struct sql *sql;
    struct job_counts job_counts;
    struct buffer scratch;
    struct deque blobs;
    struct deque *loaded;
    Wire__Write *finished[SQL_BATCH_ROWS]; /* accepted results, to be written together */
    size_t finished_count;
    bool removed;
};

/* Writes the counts of the job before, if it is another. */
struct job_counts *apply_job_counts(struct transaction *transaction, uint64_t job);
/* The store keeps the gathered blobs for as long as the job is in the ledger. */
void apply_refer_to_blobs(struct transaction *transaction, uint64_t job);
void apply_offer(struct transaction *transaction, const Wire__Offer *offer);
void apply_supersede(struct sql *sql, const Wire__Piece *piece);
/* Writes and frees the finished. */
void apply_finished(struct transaction *transaction);
/* Gives a task that is not done the number and the files of this one. */
void apply_replace_task(struct transaction *transaction, uint64_t job, const Wire__Task *task);

/* apply_reopen.c */
void apply_amendment(struct transaction *transaction, const Wire__Offer *offer);
void apply_retry(struct transaction *transaction, uint64_t job);
void apply_reopen(struct transaction *transaction, const Wire__Reopen *request);
