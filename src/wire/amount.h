/* Reads the lists of named resources that a job needs and a worker offers. The scheduler, the
 * options and the views share it, so that they agree on names and units. */
#pragma once

#include "wire/job.pb-c.h"

#define AMOUNT_CPUS "cpus"
#define AMOUNT_MEMORY "mem"
#define AMOUNT_GPUS "gpus"

/* A resource whose name begins so is a label, of which a worker offers more than it has slots. The
 * need "@a+b" is met by a worker that has either "@a" or "@b". */
#define AMOUNT_LABEL_MARK '@'

/* The variables that tell a task how many threads to use, which its cpus set. */
#define AMOUNT_THREAD_VARIABLES                                                                    \
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",              \
        "NUMEXPR_NUM_THREADS", "JULIA_NUM_THREADS", "RAYON_NUM_THREADS"

enum { AMOUNT_PER_CPU = 1000, AMOUNT_MAX_CPUS = 1000000, AMOUNT_MAX_GPUS = 64 };

/* NULL if the list does not name it. */
Wire__Amount *amount_find(Wire__Amount *const *list, size_t count, const char *name);
uint64_t amount_of(Wire__Amount *const *list, size_t count, const char *name);
/* What a worker with these resources has for a need of that name. */
uint64_t amount_supply(Wire__Amount *const *list, size_t count, const char *name);
/* For messages: cores, megabytes or units, and the suffix to go with that. */
double amount_as_typed(const char *name, uint64_t amount);
const char *amount_unit(const char *name);
