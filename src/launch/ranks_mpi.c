/* Links ranks by MPI, through the helper process that mpi/bridge.h describes. */
#include "base/console.h"
#include "base/sibling.h"
#include "host/clock.h"
#include "host/signals.h"
#include "launch/ranks.h"

#include <assert.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define REBUILD_ADVICE "the helper must be built with the mpicc that goes with this launcher"

enum {
    CANNOT_RUN = 127,
    END_PATIENCE_MS = 30000,
    END_POLL_MS = 2,
    SHARES = 3,
    ADVICE_AFTER_DIVISOR = 6
};

static bool find_bridge(struct words *argv, struct error *error)
{
    char *path = sibling_path(BRIDGE_PROGRAM, error);
    if (!path)
        return false;
    words_adopt(argv, path);
    return access(argv->items[0], X_OK) == 0 ||
           fail_errno(error, "ranks need %s, which is built where there is an mpicc",
                      argv->items[0]);
}

/* A launcher signals all of a rank's processes. The helper must outlast those signals, to carry
 * the last messages, and what its MPI prints is no task's output. */
static _Noreturn void become_bridge(pid_t parent, char *const *argv)
{
    static const int ignored[] = {SIGINT,  SIGTERM, SIGQUIT, SIGHUP,
                                  SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (signals_on_parent_death(parent, SIGKILL))
        execv(argv[0], argv);
    _exit(CANNOT_RUN);
}

static bool start_bridge(struct ranks *ranks, struct words *argv, struct error *error)
{
    const size_t count =
        (size_t)BRIDGE_LANES * (ranks->launcher.rank ? 1 : ranks->launcher.size - 1);
    words_adopt(argv, alloc_format("%" PRIu32, ranks->launcher.rank));
    words_adopt(argv, alloc_format("%" PRIu32, ranks->launcher.size));
    ranks->sockets = alloc_zeroed(count, sizeof(int));
    int *twins = alloc_zeroed(count, sizeof(int));
    for (int pair[2]; ranks->socket_count < count && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair);) {
        fcntl(pair[0], F_SETFD, FD_CLOEXEC);
        twins[ranks->socket_count] = pair[1];
        ranks->sockets[ranks->socket_count++] = pair[0];
        words_adopt(argv, alloc_format("%d", pair[1]));
    }
    signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    ranks->bridge = ranks->socket_count == count ? fork() : -1;
    if (ranks->bridge == 0)
        become_bridge(parent, argv->items);
    const bool started = ranks->bridge > 0 ||
                         fail_errno(error, "cannot start links to %zu ranks", count / BRIDGE_LANES);
    for (size_t i = 0; i < ranks->socket_count; i++)
        close(twins[i]);
    free(twins);
    return started;
}

int ranks_socket(const struct ranks *ranks, uint32_t rank, enum bridge_lane lane)
{
    assert((rank == 0) != (ranks->launcher.rank == 0));
    return ranks->sockets[(size_t)(rank ? rank - 1 : 0) * BRIDGE_LANES + lane];
}

/* MPI starts only when every rank starts it, and the first bytes come after that. Open MPI stops
 * the ranks that wait if it finds that another has left. */
static bool await_mpi(const struct ranks *ranks, struct error *error)
{
    const uint32_t own = ranks->launcher.rank;
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, &before);
    struct pollfd events[] = {{ranks_socket(ranks, own ? 0 : 1, BRIDGE_LINK), POLLIN, 0},
                              {signals_open_set(&stop), POLLIN, 0}};
    const int patience_ms = (int)MIN(ranks->patience_ms, INT_MAX);
    poll(events, COUNT_OF(events), patience_ms / ADVICE_AFTER_DIVISOR);
    if (!events[0].revents) {
        console_say("rank %" PRIu32 " is waiting for the other ranks; " LAUNCHER_ADVICE, own);
        poll(events, COUNT_OF(events), patience_ms - patience_ms / ADVICE_AFTER_DIVISOR);
    }
    close(events[1].fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return events[0].revents || fail(error,
                                     "not all ranks have come after %d s (see " RANKS_WAIT_VARIABLE
                                     "); " LAUNCHER_ADVICE,
                                     patience_ms / 1000);
}

static bool receive(const struct ranks *ranks, uint32_t rank, void *bytes, size_t size)
{
    return recv(ranks_socket(ranks, rank, BRIDGE_LINK), bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static void tell(const struct ranks *ranks, uint32_t rank, const void *bytes, size_t size)
{
    send(ranks_socket(ranks, rank, BRIDGE_LINK), bytes, size, MSG_NOSIGNAL);
}

static bool same(const struct digest *one, const struct digest *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

static struct slurm_allocation slurm_allocation_of(const struct ranks *ranks, uint32_t rank)
{
    struct slurm_allocation slurm_allocation = {0};
    struct slurm_allocation_share *const shares[SHARES] = {
        &slurm_allocation.host, &slurm_allocation.cpus, &slurm_allocation.gpus};
    const struct rank_info *own = &ranks->infos[rank];
    for (uint32_t other = 0; other < ranks->launcher.size; other++) {
        const struct rank_info *info = &ranks->infos[other];
        if (!same(&info->machine, &own->machine))
            continue;
        const bool alike[SHARES] = {true, same(&info->cpus, &own->cpus),
                                    same(&info->gpus, &own->gpus)};
        for (size_t i = 0; i < SHARES; i++) {
            shares[i]->count += alike[i];
            shares[i]->place += alike[i] && other < rank;
        }
    }
    return slurm_allocation;
}

/* Converts to or from the byte order of the wire. */
static struct slurm_allocation swapped(struct slurm_allocation slurm_allocation)
{
    struct slurm_allocation_share *const shares[SHARES] = {
        &slurm_allocation.host, &slurm_allocation.cpus, &slurm_allocation.gpus};
    for (size_t i = 0; i < SHARES; i++)
        *shares[i] =
            (struct slurm_allocation_share){htole32(shares[i]->place), htole32(shares[i]->count)};
    return slurm_allocation;
}

/* srun has a better idea of which ranks share a node. */
static void take_slurm_allocation(struct ranks *ranks, struct slurm_allocation slurm_allocation)
{
    if (ranks->launcher.kind != LAUNCHER_SRUN)
        ranks->slurm_allocation = slurm_allocation;
}

static enum ranks_bridging gather_infos(struct ranks *ranks, struct error *error)
{
    const uint32_t size = ranks->launcher.size;
    ranks->infos = alloc_zeroed(size, sizeof *ranks->infos);
    ranks->infos[0] = ranks->info;
    for (uint32_t rank = 1; rank < size; rank++) {
        struct rank_info *info = &ranks->infos[rank];
        if (!receive(ranks, rank, info, sizeof *info))
            return RANKS_NO_MPI;
        info->host[LINK_MAX_NAME_BYTES] = '\0';
        if (!same(&info->command, &ranks->info.command)) {
            error_format(error,
                         "rank %" PRIu32 " has another command line or directory than rank 0, so "
                         "they cannot share one run; " LAUNCHER_VARIABLE
                         "=apart gives each its own",
                         rank);
            return RANKS_REFUSED;
        }
    }
    take_slurm_allocation(ranks, slurm_allocation_of(ranks, 0));
    for (uint32_t rank = 1; rank < size; rank++) {
        const struct slurm_allocation slurm_allocation = swapped(slurm_allocation_of(ranks, rank));
        tell(ranks, rank, &slurm_allocation, sizeof slurm_allocation);
    }
    return RANKS_BRIDGED;
}

static enum ranks_bridging learn_slurm_allocation(struct ranks *ranks)
{
    struct slurm_allocation slurm_allocation;
    if (!receive(ranks, 0, &slurm_allocation, sizeof slurm_allocation))
        return RANKS_NO_MPI;
    take_slurm_allocation(ranks, swapped(slurm_allocation));
    return RANKS_BRIDGED;
}

enum ranks_bridging ranks_bridge(struct ranks *ranks, struct error *error)
{
    struct words argv = {0};
    const bool started = find_bridge(&argv, error) && start_bridge(ranks, &argv, error);
    words_free(&argv);
    if (started && ranks->launcher.rank)
        tell(ranks, 0, &ranks->info, sizeof ranks->info);
    const bool answered = started && await_mpi(ranks, error);
    const enum ranks_bridging bridging = !answered              ? RANKS_NO_MPI
                                         : ranks->launcher.rank ? learn_slurm_allocation(ranks)
                                                                : gather_infos(ranks, error);
    if (bridging == RANKS_BRIDGED)
        return bridging;
    const int status = ranks_end_bridge(ranks, !answered);
    if (!answered || bridging == RANKS_REFUSED)
        return bridging;
    if (WIFEXITED(status) && WEXITSTATUS(status) == BRIDGE_MISMATCHED)
        error_format(error, BRIDGE_PROGRAM " does not find the other ranks; " REBUILD_ADVICE);
    else
        error_format(error, BRIDGE_PROGRAM
                     " cannot start MPI. A rank can start it only once, so inside an MPI "
                     "program, or after one, set " LAUNCHER_VARIABLE
                     "=apart. Otherwise " REBUILD_ADVICE);
    /* A helper that ended well had a link, and rank 0 closed it. */
    return status == 0 ? RANKS_REFUSED : RANKS_NO_MPI;
}

int ranks_end_bridge(struct ranks *ranks, bool failed)
{
    /* Closing would not do, since the guardian has copies. */
    for (size_t i = 0; i < ranks->socket_count; i++) {
        shutdown(ranks->sockets[i], SHUT_RDWR);
        close(ranks->sockets[i]);
    }
    int status = 0;
    const uint64_t deadline_ms = clock_steady_ms() + END_PATIENCE_MS;
    while (ranks->bridge > 0 && waitpid(ranks->bridge, &status, WNOHANG) == 0) {
        if (failed || clock_steady_ms() > deadline_ms)
            kill(ranks->bridge, SIGKILL);
        clock_sleep_ms(END_POLL_MS);
    }
    free(ranks->sockets);
    free(ranks->infos);
    ranks->sockets = NULL;
    ranks->infos = NULL;
    ranks->socket_count = 0;
    ranks->bridge = 0;
    return status;
}
