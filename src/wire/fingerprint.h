/* A fingerprint is a SHA-256 of all that is declared to decide a task's result: its command, its
 * declared variables, the names and contents of its inputs, and the names of its outputs. Where it
 * runs, what it reserves and how often it is tried do not count. Nor does it matter whether a file
 * came from the submitter or from a predecessor, or in which order the files are listed.
 *
 * The coordinator and a client that keeps results both compute it here, and so agree. */
#pragma once

#include "wire/job.pb-c.h"
#include "wire/task.pb-c.h"

enum { FINGERPRINT_BYTES = 32 };

struct fingerprint {
    uint8_t bytes[FINGERPRINT_BYTES];
};

/* The task has a Flow, whose inputs are all bound. */
struct fingerprint fingerprint_of(const Wire__Job *job, const Wire__Task *task);
