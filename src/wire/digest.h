/* Digests say what a job or a task is, where its number only says which it is.
 *
 * Numbers are issued again after a restore from an older copy, and after a crash for tasks that
 * were lent before they were durable. So a worker names what it holds by a digest too, and the
 * coordinator takes a loan that it does not remember only for a task with the same one. Digests
 * catch accidents, not forgeries. */
#pragma once

#include "wire/message.h"

/* It covers the whole specification, and so the job's random token. */
uint64_t digest_of_job(const Wire__Job *spec);
/* It covers the job's digest, and the task's number, command, arguments and inputs. It is never 0.
 */
uint64_t digest_of_task(uint64_t job_digest, const Wire__Task *task);
