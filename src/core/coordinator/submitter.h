/* The client that sends a pool's job its list. Only a submitter can seal the list, so only it can
 * make the job whole. When it has been away for SUBMITTER_GRACE_MS, an unsealed job is cut short:
 * it runs the tasks that it has, and then fails. A submitter that comes back undoes that. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;

enum { SUBMITTER_GRACE_MS = 10000 };

struct submitter {
    uint64_t client;       /* 0 unless it is linked */
    uint64_t cut_short_ms; /* when the wait for an absent one ends; else 0 */
    uint64_t refused; /* the client whose list has a gap, and which therefore may not seal it */
};

/* The client, which had the job before, is linked. This holds for all of its stages. */
void submitter_arrive(struct coordinator *coordinator, struct job *job, uint64_t client);
/* Gives a live job to another client, and unseals its list. Returns why it refuses, or NULL. */
const char *submitter_take_over(struct coordinator *coordinator, struct job *job, uint64_t client);
/* The job has come back from the ledger. reopen is NULL after a retry, which has no submitter. */
void submitter_revived(struct coordinator *coordinator, struct job *job,
                       const Wire__Reopen *reopen);
/* Some of that client's tasks have been refused. */
void submitter_refuse(struct submitter *submitter, uint64_t client);
void submitter_gone(struct coordinator *coordinator, uint64_t client);
/* For a job that ends. */
void submitter_leave(struct coordinator *coordinator, struct job *job);
void submitter_advance(struct coordinator *coordinator, struct job *job);
/* Whether the job waits for a submitter that is away. */
bool submitter_is_awaited(const struct job *job);
/* For the values of the coordinator's map of submitters. */
void submitter_free_jobs(void *pointer);
