#include "api/message/group.h"

#include "base/units.h"
#include "host/slurm/launcher.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert((int)MUSTER_INVALID == MESSAGING_INVALID &&
                  (int)MUSTER_TIMEOUT == MESSAGING_TIMEOUT && (int)MUSTER_GONE == MESSAGING_GONE &&
                  (int)MUSTER_REFUSED == MESSAGING_REFUSED &&
                  (int)MUSTER_REVOKED == MESSAGING_REVOKED &&
                  (int)MUSTER_SPLIT == MESSAGING_SPLIT && (int)MUSTER_READ == MESSAGING_READ &&
                  (int)MUSTER_WRITE == MESSAGING_WRITE &&
                  (int)MUSTER_MAX_REGIONS == MESSAGING_MAX_REGIONS,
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

enum muster_status group_report(enum messaging_status status, const char *doing, uint32_t member)
{
    static const char *const causes[] = {
        [-MESSAGING_INVALID] = "the bytes lie beyond a region's bounds or rights",
        [-MESSAGING_TIMEOUT] = "the time is up",
        [-MESSAGING_GONE] = "a member has died or left, or the port is closed",
        [-MESSAGING_REFUSED] = "the receiver has refused",
        [-MESSAGING_REVOKED] = "the sender no longer waits",
        [-MESSAGING_SPLIT] = "no majority of the replicas gave one answer"};
    if (status != MESSAGING_OK && member == MESSAGING_ANYONE)
        error_format(api_error(), "cannot %s: %s", doing, causes[-status]);
    else if (status != MESSAGING_OK)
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
    const int status = group_launcher_run(options, api_error());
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
        member_threads_exit(&unclosed.group->member_threads);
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
    if (!member_threads_open(&group->member_threads, carrier, api_error())) {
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
    member_threads_close(&group->member_threads);
    map_free(&group->requests, request_free);
    map_free(&group->ports, free);
    free(group);
}

uint32_t muster_member(const muster_group *group)
{
    return group->member_threads.messaging.plan.self;
}

uint32_t muster_members(const muster_group *group)
{
    return group->member_threads.messaging.plan.members;
}

uint32_t muster_attempt(const muster_group *group)
{
    return group->attempt;
}

int muster_alive(muster_group *group, uint32_t member)
{
    member_threads_enter(&group->member_threads, 0);
    const bool alive = member < muster_members(group) &&
                       !messaging_is_lost(&group->member_threads.messaging, member);
    member_threads_leave(&group->member_threads);
    return alive;
}

muster_port *muster_port_open(muster_group *group, const char *name)
{
    if (!name || !*name || strlen(name) > MESSAGING_MAX_NAME_BYTES) {
        error_format(api_error(), "a port's name has from 1 to %d bytes", MESSAGING_MAX_NAME_BYTES);
        return NULL;
    }
    member_threads_enter(&group->member_threads, 0);
    struct port *opened = port_open(&group->member_threads.messaging, name);
    muster_port *port = opened ? alloc_zeroed(1, sizeof *port) : NULL;
    if (port) {
        *port = (muster_port){group, opened};
        map_put(&group->ports, (uintptr_t)port, port);
    } else {
        error_format(api_error(), "a member has at most %d open ports", MESSAGING_MAX_PORTS);
    }
    member_threads_leave(&group->member_threads);
    return port;
}

void muster_port_close(muster_port *port)
{
    if (!port)
        return;
    muster_group *group = port->group;
    member_threads_enter(&group->member_threads, 0);
    port_close(&group->member_threads.messaging, port->port);
    free(map_take(&group->ports, (uintptr_t)port));
    member_threads_leave(&group->member_threads);
}

size_t muster_check(const muster_port *port)
{
    return atomic_load_explicit(&port->port->waiting, memory_order_relaxed);
}

struct port_lookup {
    const struct messaging *messaging;
    const char *name;
    struct messaging_address *found;
    size_t count;
};

static bool is_found(const void *subject)
{
    const struct port_lookup *lookup = subject;
    return port_find(lookup->messaging, lookup->name, lookup->found, lookup->count) ==
           lookup->count;
}

enum muster_status muster_find(muster_group *group, const char *name, struct muster_address *found,
                               size_t count, uint32_t timeout_ms)
{
    if (!name || count > MESSAGING_MAX_MEMBERS)
        return group_reject("muster_find() needs a name, and finds up to %d",
                            MESSAGING_MAX_MEMBERS);
    const struct port_lookup lookup = {&group->member_threads.messaging, name,
                                       alloc_zeroed(count, sizeof(struct messaging_address)),
                                       count};
    member_threads_wait(&group->member_threads, is_found, &lookup,
                        member_threads_enter(&group->member_threads, timeout_ms), 0);
    const size_t known = port_find(lookup.messaging, name, lookup.found, count);
    member_threads_leave(&group->member_threads);
    for (size_t i = 0; i < known; i++)
        found[i] = (struct muster_address){lookup.found[i].member, lookup.found[i].port};
    free(lookup.found);
    if (known == count)
        return MUSTER_OK;
    error_format(api_error(), "found %zu of %zu ports named %s: the time is up", known, count,
                 name);
    return MUSTER_TIMEOUT;
}
