#include "launch/ranks.h"

#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "host/gpus.h"
#include "host/machine.h"
#include "launch/agent.h"
#include "launch/input_check.h"
#include "launch/rendezvous.h"
#include "link/peer.h"
#include "spec/plan/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define NAME_PREFIX "rank"

enum {
    DESCRIPTORS_PER_RANK = 5,
    /* MPI takes longer to start on more ranks. */
    PATIENCE_MS = 30000,
    PATIENCE_PER_RANK_MS = 250,
};

void ranks_name(uint32_t rank, const char *host, char name[LINK_MAX_NAME_BYTES + 1])
{
    snprintf(name, LINK_MAX_NAME_BYTES + 1, NAME_PREFIX "%" PRIu32 "%s%.48s", rank, host ? "@" : "",
             host ? host : "");
}

uint32_t ranks_rank_of(const char *name)
{
    return text_begins(name, NAME_PREFIX) ? (uint32_t)strtoul(name + strlen(NAME_PREFIX), NULL, 10)
                                          : 0;
}

static struct digest digest_of_text(const char *text)
{
    return digest_of(text ? text : "", text ? strlen(text) : 0);
}

/* $PWD, since the true path of a shared directory can differ between hosts. */
static struct digest digest_command(size_t count, char *const *argv)
{
    const char *directory = getenv("PWD");
    struct buffer text = {0};
    buffer_add_text(&text, directory ? directory : "");
    for (size_t i = 0; i < count; i++) {
        buffer_add_byte(&text, '\0');
        buffer_add_text(&text, argv[i]);
    }
    const struct digest digest = digest_of(buffer_text(&text), text.size);
    buffer_free(&text);
    return digest;
}

static void write_info(struct rank_info *info, size_t count, char *const *argv)
{
    struct machine_mask mask;
    machine_read_mask(&mask);
    char *machine = machine_name();
    const char *gpus = gpus_variable();
    *info = (struct rank_info){.command = digest_command(count, argv),
                               .machine = digest_of_text(machine),
                               .cpus = digest_of(&mask, sizeof mask),
                               .gpus = digest_of_text(gpus ? getenv(gpus) : NULL)};
    peer_default_name(info->host);
    free(machine);
}

/* Raises the limit on descriptors only by what the links need, since this rank's tasks inherit the
 * limit. */
static void allow_descriptors(uint32_t ranks)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t wanted = (rlim_t)ranks * DESCRIPTORS_PER_RANK;
    limit.rlim_cur =
        limit.rlim_max - limit.rlim_cur > wanted ? limit.rlim_cur + wanted : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool ranks_forbid(const char *command, struct error *error)
{
    return launcher_read().kind == LAUNCHER_NONE ||
           fail(error,
                "every rank would run all of this `muster %s`; start it once, and give it "
                "the nodes as a pool (see --slurm in `muster serve --help`)",
                command);
}

static bool read_patience(struct ranks *ranks, struct error *error)
{
    const char *text = getenv(RANKS_WAIT_VARIABLE);
    ranks->patience_ms = PATIENCE_MS + (uint64_t)PATIENCE_PER_RANK_MS * ranks->launcher.size;
    return !text || units_duration_ms(text, &ranks->patience_ms, error) ||
           fail(error, RANKS_WAIT_VARIABLE "=%s: use a duration such as 90s or 5m", text);
}

static bool link_ranks(struct ranks *ranks, size_t count, char *const *argv, struct error *error)
{
    const struct launcher *launcher = &ranks->launcher;
    if (launcher->rank == 0)
        allow_descriptors(launcher->size);
    ranks->slurm_allocation = slurm_allocation_read();
    write_info(&ranks->info, count, argv);
    ranks_name(launcher->rank, ranks->info.host, ranks->name);
    const enum ranks_bridging bridging =
        launcher->offers_mpi ? ranks_bridge(ranks, error) : RANKS_NO_MPI;
    launcher_forget();
    if (bridging == RANKS_REFUSED)
        return launcher->rank; /* rank 0 says why */
    if (bridging == RANKS_BRIDGED || launcher->kind != LAUNCHER_SRUN)
        return bridging == RANKS_BRIDGED;
    if (launcher->offers_mpi && launcher->rank == 0)
        console_say("%s; linking the ranks by TLS instead", error->text);
    ranks->rendezvous = rendezvous_open(launcher, &ranks->info.command, error);
    return ranks->rendezvous;
}

bool ranks_open(struct ranks *ranks, const struct options *options, size_t count, char *const *argv,
                struct error *error)
{
    return read_patience(ranks, error) && link_ranks(ranks, count, argv, error) &&
           ((!ranks->rendezvous && !ranks->sockets) || input_check_start(ranks, options, error));
}

int ranks_work(struct ranks *ranks, const struct options *options)
{
    if (!ranks->rendezvous && !ranks->sockets)
        return 0;
    char *slots = plan_describe_slots(options);
    struct node_host_options node_host = {.name = ranks->name,
                                          .slots = slots,
                                          .cpu_unit = options->cpu_unit,
                                          .pressure = options->pressure,
                                          .slurm_allocation = &ranks->slurm_allocation};
    plan_describe_have(options, &node_host.have);
    const uint64_t id = COORDINATOR_NODE + ranks->launcher.rank;
    const int socket = ranks->sockets ? ranks_socket(ranks, 0, BRIDGE_LINK) : -1;
    const int status = ranks->rendezvous ? agent_run_dialling(&node_host, id, ranks->rendezvous,
                                                              ranks->patience_ms)
                                         : agent_run(&node_host, id, socket, socket);
    words_free(&node_host.have);
    free(slots);
    return status;
}

void ranks_release(struct ranks *ranks)
{
    if (ranks->rendezvous)
        rendezvous_call_off(ranks->rendezvous);
    for (uint32_t rank = 1; ranks->sockets && rank < ranks->launcher.size; rank++)
        shutdown(ranks_socket(ranks, rank, BRIDGE_LINK), SHUT_RDWR);
}

int ranks_close(struct ranks *ranks, int status)
{
    if (!ranks)
        return status;
    if (!input_check_end(ranks, status != 0))
        status = CONSOLE_FAILED;
    ranks_end_bridge(ranks, ranks->launcher.rank && status != 0);
    rendezvous_close(ranks->rendezvous);
    ranks->rendezvous = NULL;
    return status;
}

bool ranks_announce(const struct ranks *ranks, const struct buffer *text, struct error *error)
{
    if (ranks->rendezvous)
        return rendezvous_announce(ranks->rendezvous, text, error);
    for (uint32_t rank = 1; rank < ranks->launcher.size; rank++) {
        const int socket = ranks_socket(ranks, rank, BRIDGE_ANNOUNCEMENT);
        send(socket, text->data, text->size, MSG_NOSIGNAL);
        shutdown(socket, SHUT_WR);
    }
    return true;
}

bool ranks_hear(const struct ranks *ranks, struct buffer *text)
{
    if (ranks->rendezvous)
        return rendezvous_hear(ranks->rendezvous, text);
    const int socket = ranks_socket(ranks, 0, BRIDGE_ANNOUNCEMENT);
    char chunk[BUFSIZ];
    ssize_t size;
    while ((size = recv(socket, chunk, sizeof chunk, MSG_DONTWAIT)) > 0)
        buffer_add(text, chunk, (size_t)size);
    return size == 0 || errno != EAGAIN;
}
