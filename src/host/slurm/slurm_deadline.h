/* When to stop, so as to be done before Slurm's time limit. Only Slurm's own durations are used,
 * and no two clocks are compared (promise 8). */
#pragma once

#include "host/slurm/slurm_call.h"

/* A sixth of the limit, and at most a minute. */
#define CURFEW_USUAL_MARGIN UINT64_MAX

struct curfew_limit {
    char id[48]; /* as squeue writes it; empty for none */
    struct slurm_call call;
    uint64_t ask_ms;
    uint64_t stop_ms;
};

/* A zeroed one is never due. */
struct curfew {
    uint64_t margin_ms;
    struct curfew_limit limits[2]; /* the job's and the step's */
    bool known;                    /* squeue has told of the job */
    bool complained;
    struct error trouble;
};

enum curfew_state {
    CURFEW_NOT_YET,
    CURFEW_DUE,
    CURFEW_UNKNOWN, /* once at most; trouble says why */
};

/* It is never due outside a Slurm job, inside a task, or with a margin of 0. */
void curfew_open(struct curfew *curfew, uint64_t margin_ms);
/* Call it a few times a second; it does not block. squeue is first asked after a second, which
 * spares the controller a question from every short run, and then now and again, since a limit can
 * be changed. */
enum curfew_state curfew_check(struct curfew *curfew);
void curfew_close(struct curfew *curfew);
