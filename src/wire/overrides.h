/* Applies the values of `muster set`. The ledger keeps a job as it was submitted, since workers
 * know it by the digest of that. So the coordinator, the workers and the views each apply them
 * here. */
#pragma once

#include "wire/job.pb-c.h"
#include "wire/steering.pb-c.h"

/* The overrides may be NULL. */
void overrides_apply(const Wire__Overrides *overrides, Wire__Job *spec);
/* The job's present values, of which those with a bit in changed count. */
Wire__Overrides overrides_of(const Wire__Job *spec, uint32_t changed);
