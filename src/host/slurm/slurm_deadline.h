/* Tells a run or a node when to stop, so as to be done before Slurm's time limit. Only durations
 * that Slurm reports are used, and no two clocks are compared (promise 8). */
#pragma once

#include "host/slurm/slurm_call.h"

/* A sixth of the limit, and at most a minute. */
#define SLURM_DEADLINE_USUAL_MARGIN UINT64_MAX

struct slurm_deadline_limit {
    char id[48]; /* as squeue writes it; empty for none */
    struct slurm_call call;
    uint64_t ask_ms;
    uint64_t stop_ms;
};

/* A zeroed one is never due. */
struct slurm_deadline {
    uint64_t margin_ms;
    struct slurm_deadline_limit limits[2]; /* the job's and the step's */
    bool known;                            /* squeue has told of the job */
    bool complained;
    struct error trouble;
};

enum slurm_deadline_state {
    SLURM_DEADLINE_NOT_YET,
    SLURM_DEADLINE_DUE,
    SLURM_DEADLINE_UNKNOWN, /* once at most; trouble says why */
};

/* It is never due outside a Slurm job, inside a task, or with a margin of 0. */
void slurm_deadline_open(struct slurm_deadline *deadline, uint64_t margin_ms);
/* Call it a few times a second; it does not block. squeue is first asked after a second, which
 * spares the controller a question from every short run, and then now and again, since a limit can
 * be changed. */
enum slurm_deadline_state slurm_deadline_check(struct slurm_deadline *deadline);
void slurm_deadline_close(struct slurm_deadline *deadline);
