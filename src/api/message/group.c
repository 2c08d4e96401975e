#include "api/message/group.h"

#include "base/units.h"
#include "host/slurm/launcher.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert((int)MUSTER_INVALID == POST_INVALID && (int)MUSTER_TIMEOUT == POST_TIMEOUT &&
                  (int)MUSTER_GONE == POST_GONE && (int)MUSTER_REFUSED == POST_REFUSED &&
                  (int)MUSTER_REVOKED == POST_REVOKED && (int)MUSTER_SPLIT == POST_SPLIT &&
                  (int)MUSTER_READ == POST_READ && (int)MUSTER_WRITE == POST_WRITE &&
                  (int)MUSTER_MAX_REGIONS == POST_MAX_REGIONS,
              "the library passes these on as they are");

enum { MAX_RESTARTS = 1000 };

/* A process is in at most one group that has other processes. */
static bool joined;
/* The group that exit() must attend to. A child that the member forks has no part in it. */
static struct {
    muster_group *group;
    pid_t process;
    bool ranks;
} unclosed;

enum muster_status group_report(enum post_status status, const char *doing, uint32_t member)
{
    static const char *const causes[] = {
        [-POST_INVALID] = "the bytes lie beyond a region's bounds or rights",
        [-POST_TIMEOUT] = "the time is up",
        [-POST_GONE] = "a member has died or left, or the port is closed",
        [-POST_REFUSED] = "the receiver has refused",
        [-POST_REVOKED] = "the sender no longer waits",
        [-POST_SPLIT] = "no majority of the replicas gave one answer"};
    if (status != POST_OK && member == POST_ANYONE)
        error_format(api_error(), "cannot %s: %s", doing, causes[-status]);
    else if (status != POST_OK)
        error_format(api_error(), "cannot %s member %u: %s", doing, member, causes[-status]);
    return (enum muster_status)status;
}

const char *muster_group_usage(void)
{
    return "  --members N    how many processes; under MPI, one for each rank\n"
           "  --pool         run them on this home's pool\n"
           "  --relay        in a pool, make no direct links between them\n"
           "  --restarts N   if one fails, start all again, up to N times\n"
           "  --check        catch writes to a buffer that has been handed over\n";
}

/* Takes --NAME N or --NAME=N at *index. False on a mistake. */
static bool take_count(int argc, char **argv, int *index, uint64_t max, uint32_t *count)
{
    const char *option = argv[*index], *equals = strchr(option, '=');
    const char *value = equals ? equals + 1 : *index + 1 < argc ? argv[++*index] : "";
    uint64_t number;
    struct error ignored;
    if (!units_count(value, max, &number, &ignored))
        return fail(api_error(), "%.*s takes a whole number up to %u", (int)strcspn(option, "="),
                    option, (unsigned)max);
    *count = (uint32_t)number;
    return true;
}

static bool is_named(const char *word, const char *name)
{
    return strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static bool take_options(struct group_options *options, int *argc, char **argv)
{
    for (int i = 0; i < *argc; i++)
        words_adopt(&options->arguments, alloc_string(argv[i]));
    int kept = *argc > 0;
    bool ended = false, sound = true;
    for (int i = kept; i < *argc && sound; i++) {
        ended |= strcmp(argv[i], "--") == 0;
        const char *word = ended ? "" : argv[i];
        if (is_named(word, "--members"))
            sound = take_count(*argc, argv, &i, CARRIER_MAX_MEMBERS, &options->members);
        else if (is_named(word, "--restarts"))
            sound = take_count(*argc, argv, &i, MAX_RESTARTS, &options->restarts);
        else if (strcmp(word, "--pool") == 0)
            options->pool = true;
        else if (strcmp(word, "--relay") == 0)
            options->relay = true;
        else if (strcmp(word, "--check") == 0)
            options->check = true;
        else
            argv[kept++] = argv[i];
    }
    if (kept < *argc)
        argv[kept] = NULL;
    *argc = kept;
    return sound;
}

static bool check_options(const struct group_options *options, const struct launcher *launcher)
{
    if (joined || !options->arguments.count)
        return fail(api_error(), "a program opens one group, with the arguments of main()");
    if (launcher->kind == LAUNCHER_NONE)
        return (options->members >= 1 && options->members <= CARRIER_MAX_MEMBERS) ||
               fail(api_error(), "a group has from 1 to %d members", CARRIER_MAX_MEMBERS);
    if (options->pool || options->restarts)
        return fail(api_error(), "--pool and --restarts do not go with mpirun or srun");
    return launcher->offers_mpi ||
           fail(api_error(), "these ranks cannot find each other; give srun --mpi=pmix or "
                             "--mpi=pmi2, or set " LAUNCHER_VARIABLE "=apart");
}

static struct carrier *find_carrier(const struct group_options *options, bool *ranks)
{
    const struct launcher launcher = launcher_read();
    if (!check_options(options, &launcher))
        return NULL;
    joined = true;
    const char *variable = getenv(CARRIER_VARIABLE);
    if (variable)
        return carrier_enter(options, variable, api_error());
    *ranks = launcher.kind != LAUNCHER_NONE;
    if (*ranks)
        return carrier_open_ranks(launcher.size, api_error());
    if (!options->pool)
        return carrier_fork(options, api_error());
    const int status = convener_run(options, api_error());
    if (status >= 0)
        exit(status);
    return NULL;
}

/* After a failure, MPI or the coordinator stops the others. */
static void leave_at_exit(int status, void *unused)
{
    (void)unused;
    if (status != 0 || !unclosed.group || unclosed.process != getpid())
        return;
    if (unclosed.ranks) /* MPI ends only when every rank has closed its group */
        muster_group_close(unclosed.group);
    else
        team_exit(&unclosed.group->team);
}

muster_group *muster_group_open(int *argc, char **argv, uint32_t members)
{
    struct group_options options = {.members = members};
    bool ranks = false;
    struct carrier *carrier = !argc                                ? carrier_open_alone(api_error())
                              : take_options(&options, argc, argv) ? find_carrier(&options, &ranks)
                                                                   : NULL;
    words_free(&options.arguments);
    if (!carrier)
        return NULL;
    muster_group *group = alloc_zeroed(1, sizeof *group);
    group->attempt = carrier->attempt;
    group->check = options.check;
    if (!team_open(&group->team, carrier, api_error())) {
        free(group);
        return NULL;
    }
    if (ranks || carrier->unsupervised) {
        unclosed.group = group;
        unclosed.process = getpid();
        unclosed.ranks = ranks;
        on_exit(leave_at_exit, NULL);
    }
    return group;
}

void muster_group_close(muster_group *group)
{
    if (!group)
        return;
    if (group == unclosed.group)
        unclosed.group = NULL;
    team_close(&group->team);
    map_free(&group->requests, request_free);
    map_free(&group->ports, free);
    free(group);
}

uint32_t muster_member(const muster_group *group)
{
    return group->team.post.plan.self;
}

uint32_t muster_members(const muster_group *group)
{
    return group->team.post.plan.members;
}

uint32_t muster_attempt(const muster_group *group)
{
    return group->attempt;
}

int muster_alive(muster_group *group, uint32_t member)
{
    team_enter(&group->team, 0);
    const bool alive = member < muster_members(group) && !post_is_lost(&group->team.post, member);
    team_leave(&group->team);
    return alive;
}

muster_port *muster_port_open(muster_group *group, const char *name)
{
    if (!name || !*name || strlen(name) > POST_MAX_NAME_BYTES) {
        error_format(api_error(), "a port's name has from 1 to %d bytes", POST_MAX_NAME_BYTES);
        return NULL;
    }
    team_enter(&group->team, 0);
    struct port *opened = port_open(&group->team.post, name);
    muster_port *port = opened ? alloc_zeroed(1, sizeof *port) : NULL;
    if (port) {
        *port = (muster_port){group, opened};
        map_put(&group->ports, (uintptr_t)port, port);
    } else {
        error_format(api_error(), "a member has at most %d open ports", POST_MAX_PORTS);
    }
    team_leave(&group->team);
    return port;
}

void muster_port_close(muster_port *port)
{
    if (!port)
        return;
    muster_group *group = port->group;
    team_enter(&group->team, 0);
    port_close(&group->team.post, port->port);
    free(map_take(&group->ports, (uintptr_t)port));
    team_leave(&group->team);
}

size_t muster_check(const muster_port *port)
{
    return atomic_load_explicit(&port->port->waiting, memory_order_relaxed);
}

struct quest {
    const struct post *post;
    const char *name;
    struct post_address *found;
    size_t count;
};

static bool is_found(const void *subject)
{
    const struct quest *quest = subject;
    return port_find(quest->post, quest->name, quest->found, quest->count) == quest->count;
}

enum muster_status muster_find(muster_group *group, const char *name, struct muster_address *found,
                               size_t count, uint32_t timeout_ms)
{
    if (!name || count > POST_MAX_MEMBERS)
        return group_reject("muster_find() needs a name, and finds up to %d", POST_MAX_MEMBERS);
    const struct quest quest = {&group->team.post, name,
                                alloc_zeroed(count, sizeof(struct post_address)), count};
    team_wait(&group->team, is_found, &quest, team_enter(&group->team, timeout_ms), 0);
    const size_t known = port_find(quest.post, name, quest.found, count);
    team_leave(&group->team);
    for (size_t i = 0; i < known; i++)
        found[i] = (struct muster_address){quest.found[i].member, quest.found[i].port};
    free(quest.found);
    if (known == count)
        return MUSTER_OK;
    error_format(api_error(), "found %zu of %zu ports named %s: the time is up", known, count,
                 name);
    return MUSTER_TIMEOUT;
}
