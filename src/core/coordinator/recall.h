/* Asks workers to give tasks back. These functions only send the request: a loan stays open
 * until its worker answers or is lost.
 *
 * A worker returns the tasks that it has not started. With kill it also ends those that run, and
 * with forget it then drops the job. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;
struct member;

/* Asks every worker. */
void recall_job(struct coordinator *coordinator, const struct job *job, bool kill, bool forget);
void recall_from(struct coordinator *coordinator, const struct member *member, uint64_t job,
                 bool kill, bool forget);
/* Passes a user's signal to the job's running tasks. With kill it is the first step of their end.
 */
void recall_signal(struct coordinator *coordinator, const struct job *job, uint32_t signal,
                   bool kill);
/* Asks for one task, which is killed if it runs. */
void recall_lease(struct coordinator *coordinator, uint64_t node, uint64_t job, uint64_t lease,
                  bool keeps_evidence);
