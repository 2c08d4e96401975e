#include "cli/ranks.h"

#include "base/text.h"
#include "cli/agent.h"
#include "cli/command.h"
#include "cli/plan.h"
#include "cli/rendezvous.h"
#include "host/machine.h"
#include "link/peer.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAME_PREFIX "rank"

enum { MAX_CPUS = 8192, DESCRIPTORS_PER_RANK = 4 };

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

static void write_card(struct rank_card *card, size_t count, char *const *argv)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof mask, mask);
    char *machine = machine_name();
    *card = (struct rank_card){.command = digest_command(count, argv),
                               .machine = digest_of_text(machine),
                               .cpus = digest_of(mask, sizeof mask),
                               .gpus = digest_of_text(getenv("CUDA_VISIBLE_DEVICES"))};
    peer_default_name(card->host);
    free(machine);
}

/* srun copies its input to every rank, and stalls on one that does not read it, or closes it. */
static void drain_input(void)
{
    const pid_t parent = getpid();
    if (fork() != 0)
        return;
    close_range(STDOUT_FILENO, UINT_MAX, 0);
    char ignored[1 << 16];
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        while (read(STDIN_FILENO, ignored, sizeof ignored) > 0) {
        }
    _exit(0);
}

/* By no more than the links take, since this rank's tasks inherit the limit. */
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

bool ranks_meet(struct ranks *ranks, size_t count, char *const *argv, struct error *error)
{
    const struct launcher *launcher = &ranks->launcher;
    if (launcher->rank == 0)
        allow_descriptors(launcher->size);
    else if (launcher->kind == LAUNCHER_SRUN)
        drain_input();
    ranks->allotment = allotment_read();
    write_card(&ranks->card, count, argv);
    ranks_name(launcher->rank, ranks->card.host, ranks->name);
    const enum ranks_bridging bridging =
        launcher->offers_mpi ? ranks_bridge(ranks, error) : RANKS_NO_MPI;
    launcher_forget();
    if (bridging == RANKS_REFUSED)
        return launcher->rank; /* rank 0 says why */
    if (bridging == RANKS_BRIDGED || launcher->kind != LAUNCHER_SRUN)
        return bridging == RANKS_BRIDGED;
    if (launcher->offers_mpi && launcher->rank == 0)
        command_say("%s; linking the ranks by TLS instead", error->text);
    ranks->rendezvous = rendezvous_open(launcher, &ranks->card.command, error);
    return ranks->rendezvous;
}

int ranks_work(struct ranks *ranks, const struct options *options)
{
    if (!ranks->rendezvous && !ranks->sockets)
        return 0;
    char *slots = plan_describe_slots(options);
    struct station_options station = {
        .name = ranks->name, .slots = slots, .allotment = &ranks->allotment};
    plan_describe_have(options, &station.have);
    const uint64_t id = COORDINATOR_NODE + ranks->launcher.rank;
    const int status = ranks->rendezvous
                           ? agent_run_dialling(&station, id, ranks->rendezvous)
                           : agent_run(&station, id, ranks->sockets[0], ranks->sockets[0]);
    words_free(&station.have);
    free(slots);
    return status;
}

void ranks_part(struct ranks *ranks)
{
    if (!ranks)
        return;
    ranks_end_bridge(ranks);
    rendezvous_close(ranks->rendezvous);
    ranks->rendezvous = NULL;
}
