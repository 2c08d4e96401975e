/* The ability that the scheduler asks of a worker on its own account. The others are a job's, and
 * come from job/toolchain.h. */
#pragma once

/* A worker has it if it takes confined jobs: it can make a sandbox, or has --no-sandbox. */
#define ABILITY_SANDBOX "a sandbox"
