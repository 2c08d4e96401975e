/* Runs squeue, sbatch or scancel in the background, for the deadline and the autoscaler. The
 * caller polls it, since a busy controller can take many seconds to answer. A zeroed call is
 * idle. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum { SLURM_CALL_PATIENCE_MS = 60000 };

enum slurm_call_state {
    SLURM_CALL_IDLE,
    SLURM_CALL_RUNNING,
    SLURM_CALL_ANSWERED, /* see output */
    SLURM_CALL_FAILED,   /* see error */
};

struct slurm_call {
    enum slurm_call_state state;
    char program[16];
    pid_t pid;
    int captures[2];
    uint64_t started_ms;
    struct buffer output;
    struct error error;
};

/* The call is idle. Of Slurm's variables, the program gets those that find the cluster. */
void slurm_call_start(struct slurm_call *call, const char *const *argv);
enum slurm_call_state slurm_call_poll(struct slurm_call *call);
/* Makes it idle, and kills the program if it still runs. */
void slurm_call_end(struct slurm_call *call);
