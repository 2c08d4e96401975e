#include "host/slurm/launcher.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLAIM_VARIABLE "MUSTER_LAUNCH"

enum { COMMAND_MAX_BYTES = 65536 };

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

/* Its words, each with a NUL after it. */
static bool read_command(pid_t pid, struct buffer *command)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    return file_read_all(path, COMMAND_MAX_BYTES, command) && command->size;
}

/* sbatch copies its caller's variables, and no new one says that the old step's are void. But
 * slurmstepd, the parent of a task or script, has the step's name in its title. */
static bool is_batch_script(pid_t task)
{
    struct process process;
    struct buffer title = {0};
    const bool is_script = process_read(task, &process) && read_command(process.parent, &title) &&
                           strstr(buffer_text(&title), ".batch]");
    buffer_free(&title);
    return is_script;
}

/* Such as `bash -l`, which has no script to run. */
static bool lacks_operands(pid_t pid)
{
    struct buffer command = {0};
    bool lacks = read_command(pid, &command);
    for (size_t at = 0; lacks && (at += strlen(command.data + at) + 1) < command.size;)
        lacks = command.data[at] == '-';
    buffer_free(&command);
    return lacks;
}

/* Of the tasks of `srun --pty bash`, only the first has a terminal. SLURM_PTY_PORT alone shows
 * nothing, since every step that is started from that shell inherits it. A shell that takes typed
 * commands either gives them a process group of their own, or shows by its arguments. */
static bool is_typed(pid_t task)
{
    struct process own;
    return getenv("SLURM_PTY_PORT") && process_read(getpid(), &own) && own.terminal &&
           own.pid != task && (own.group != task || lacks_operands(task));
}

bool launcher_is_in_step(void)
{
    const pid_t task = (pid_t)launcher_number("SLURM_TASK_PID");
    return getenv("SLURM_STEP_NUM_TASKS") && !is_batch_script(task) && !is_typed(task);
}

/* A text that any new launch changes; NULL if there is no launcher. The caller frees it. */
static char *name_launch(void)
{
    static const char *const ids[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE"};
    struct buffer name = {0};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (getenv(launchers[i].sign))
            buffer_format(&name, "%zu:%u/%u,", i, launcher_number(launchers[i].rank),
                          launcher_number(launchers[i].size));
    for (size_t i = 0; name.size && i < COUNT_OF(ids); i++) {
        const char *id = getenv(ids[i]);
        buffer_format(&name, "%s,", id ? id : "");
    }
    return name.size ? buffer_take(&name) : NULL;
}

void launcher_claim(void)
{
    char *name = name_launch();
    if (name)
        setenv(CLAIM_VARIABLE, name, 1);
    free(name);
}

static bool is_claimed(void)
{
    const char *claim = getenv(CLAIM_VARIABLE);
    char *name = claim ? name_launch() : NULL;
    const bool claimed = name && strcmp(name, claim) == 0;
    free(name);
    return claimed;
}

struct launcher launcher_read(void)
{
    const struct launcher none = {.size = 1};
    if (is_claimed() || is_chosen("apart"))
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
        const bool is_one_of_several = launcher.size > 1 && launcher.rank < launcher.size;
        return is_one_of_several && (!is_srun || launcher_is_in_step()) ? launcher : none;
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
