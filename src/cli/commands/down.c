/* `muster down` stops the nodes that `muster up` started, or else this home's own. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/commands/hidden/remote.h"
#include "launch/up_hosts.h"
#include "spec/options/flags.h"

#include <stdlib.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster down [-S HOSTS]",
    .description =
        "Stops what `muster up` started, the coordinator last. Its ledger stays, so the next `up` "
        "goes on with the jobs. With no such hosts, stops this home's own worker and coordinator.",
    .epilogue = "Example: muster down -S host3"};

#define RELEASE_BUILDS " && rm -f \"$builds\"/*/\"keep.$(uname -n)\""

static bool is_retired(enum up_hosts_role role)
{
    return role == UP_HOSTS_RETIRED || role == UP_HOSTS_RETIRED_REPLICA;
}

static void on_left(void *context, const struct login *login, const char *output)
{
    console_say("%s: %s", login->name,
                strstr(output, REMOTE_IDLE) ? "nothing was running" : "stopped");
    const enum up_hosts_role role = up_hosts_role_of(context, login);
    up_hosts_record(context, login,
                    role >= UP_HOSTS_REPLICA ? UP_HOSTS_RETIRED_REPLICA
                    : role == UP_HOSTS_COORDINATOR || role == UP_HOSTS_RETIRED ? UP_HOSTS_RETIRED
                                                                               : UP_HOSTS_UNKNOWN);
}

/* A recorded worker's home may have a coordinator too, which is not ours to stop. */
static void stop_hosts(struct up_hosts *up_hosts, const struct logins *logins)
{
    static const enum up_hosts_role order[] = {UP_HOSTS_WORKER, UP_HOSTS_UNKNOWN, UP_HOSTS_REPLICA,
                                               UP_HOSTS_COORDINATOR};
    enum up_hosts_role *roles = alloc_zeroed(logins->count, sizeof *roles);
    for (size_t i = 0; i < logins->count; i++) {
        roles[i] = up_hosts_role_of(up_hosts, &logins->items[i]);
        /* A retired host is visited only if the user names it. */
        if (is_retired(roles[i]) && logins != &up_hosts->recorded)
            roles[i] = UP_HOSTS_UNKNOWN;
    }
    for (size_t step = 0; step < COUNT_OF(order); step++) {
        for (size_t i = 0; i < logins->count; i++)
            if (roles[i] == order[step])
                up_hosts_run(up_hosts, &logins->items[i],
                             roles[i] == UP_HOSTS_WORKER
                                 ? "\"$muster\" enlist leave" RELEASE_BUILDS
                                 : "\"$muster\" enlist leave-all" RELEASE_BUILDS,
                             on_left, up_hosts);
        up_hosts_wait(up_hosts);
    }
    free(roles);
}

static bool any_is_up(const struct up_hosts *up_hosts)
{
    for (size_t i = 0; i < up_hosts->recorded.count; i++)
        if (!is_retired(up_hosts->roles[i]))
            return true;
    return false;
}

static bool stop_here(struct error *error)
{
    bool stopped;
    if (!remote_leave(true, &stopped, error))
        return false;
    console_say(stopped ? "stopped what ran in this home" : "nothing was running");
    return true;
}

static int down(const struct login_options *options)
{
    struct up_hosts up_hosts = {0};
    struct logins named = {0};
    struct error error;
    bool done = (!login_options_given(options) || logins_read(&named, options, &error)) &&
                up_hosts_open(&up_hosts, &error);
    if (done && (named.count || any_is_up(&up_hosts)))
        stop_hosts(&up_hosts, named.count ? &named : &up_hosts.recorded);
    else if (done)
        done = stop_here(&error);
    const int status = !done ? console_fail(&error) : up_hosts.failures ? CONSOLE_FAILED : 0;
    up_hosts_close(&up_hosts);
    logins_free(&named);
    return status;
}

int command_down(size_t count, char *const *argv)
{
    struct login_options options = {0};
    struct flags flags = {"down", .help = &help,
                          .list = (const struct flag[]){
                              UP_HOSTS_FLAGS(&options),
                              {0},
                          }};
    if (flags_parse(&flags, count, argv))
        flags.status = down(&options);
    login_options_free(&options);
    return flags.status;
}
