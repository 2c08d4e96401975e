/* Says on how many nodes a job runs each of its tasks, under --agree, --copies and --speculate.
 * The coordinator and the checks of a job's options share this reading. */
#pragma once

#include "wire/job.pb-c.h"

#include <stdbool.h>
#include <sys/param.h>

/* The distinct nodes that must answer. */
static inline uint32_t quorum_of(const Wire__Job *spec)
{
    return MAX(MAX(spec->agree, spec->copies), 1);
}

static inline const char *quorum_option(const Wire__Job *spec)
{
    return spec->agree > 1 ? "--agree" : "--copies";
}

static inline bool quorum_duplicates(const Wire__Job *spec)
{
    return quorum_of(spec) > 1 || spec->speculate;
}
