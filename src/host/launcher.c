#include "host/launcher.h"

#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In this order, since an mpirun inside an allocation starts its daemons with srun. */
static const struct {
    enum launcher_kind kind;
    const char *sign;
    const char *rank;
    const char *size;
} launchers[] = {
    {LAUNCHER_MPIRUN, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {LAUNCHER_MPIRUN, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"}, /* MPICH and Intel MPI */
    {LAUNCHER_SRUN, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {LAUNCHER_MPIRUN, "PMI_SIZE", "PMI_RANK", "PMI_SIZE"},
};

uint32_t launcher_number(const char *name)
{
    const char *text = getenv(name);
    uint64_t number = 0;
    struct error not_a_number;
    return text && units_count(text, UINT32_MAX, &number, &not_a_number) ? (uint32_t)number : 0;
}

static bool is_chosen(const char *choice)
{
    const char *chosen = getenv(LAUNCHER_VARIABLE);
    return chosen && strcmp(chosen, choice) == 0;
}

struct launcher launcher_read(void)
{
    const struct launcher none = {.size = 1};
    if (getenv("MUSTER_SEQ") || is_chosen("apart"))
        return none;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (!getenv(launchers[i].sign))
            continue;
        const bool is_srun = launchers[i].kind == LAUNCHER_SRUN;
        const struct launcher launcher = {
            .kind = launchers[i].kind,
            .rank = launcher_number(launchers[i].rank),
            .size = launcher_number(launchers[i].size),
            .offers_mpi =
                !is_srun || (!is_chosen("tls") && (getenv("PMIX_RANK") || getenv("PMI_RANK")))};
        /* Of the tasks of `srun --pty bash`, only the first has a shell to type into. */
        const bool is_typed = is_srun && getenv("SLURM_PTY_PORT");
        return launcher.size > 1 && launcher.rank < launcher.size && !is_typed ? launcher : none;
    }
    return none;
}

static bool belongs_to_rank(const char *variable)
{
    static const char *const prefixes[] = {"OMPI_", "PMIX_", "PMI_", "MPI_LOCAL", "HYDI_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_begins(variable, prefixes[i]))
            return strchr(variable, '=') && !text_begins(variable, "OMPI_ALLOW_RUN_AS_ROOT");
    return false;
}

void launcher_forget(void)
{
    const uint32_t channel = launcher_number("PMI_FD");
    if (channel > STDERR_FILENO)
        fcntl((int)channel, F_SETFD, FD_CLOEXEC);
    for (size_t i = 0; environ[i];) {
        if (!belongs_to_rank(environ[i])) {
            i++;
            continue;
        }
        char *name = alloc_bytes(environ[i], strcspn(environ[i], "="));
        unsetenv(name);
        free(name);
    }
}
