/* muster down */
#include "base/console.h"
#include "cli/command.h"
#include "cli/commands/enlist.h"
#include "launch/up_hosts.h"
#include "spec/options/flags.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: muster down [-S HOSTS]\n"
    "\n"
    "Stops what `muster up` started, the coordinator last. Its ledger stays, so the next `up`\n"
    "goes on with the jobs. With no such hosts, stops this home's own worker and coordinator.\n"
    "\n" CREW_USAGE "\n"
    "Example: muster down -S host3\n";

#define RELEASE_BUILDS " && rm -f \"$builds\"/*/\"keep.$(uname -n)\""

static void on_left(void *context, const struct login *login, const char *output)
{
    console_say("%s: %s", login->name,
                strstr(output, ENLIST_IDLE) ? "nothing was running" : "stopped");
    const enum crew_role role = crew_role_of(context, login);
    crew_record(context, login,
                role == CREW_COORDINATOR || role == CREW_RETIRED ? CREW_RETIRED : CREW_UNKNOWN);
}

/* A recorded worker's home may have a coordinator too, which is not ours to stop. */
static void stop_hosts(struct crew *crew, const struct logins *logins)
{
    static const enum crew_role order[] = {CREW_WORKER, CREW_UNKNOWN, CREW_COORDINATOR};
    enum crew_role *roles = alloc_zeroed(logins->count, sizeof *roles);
    for (size_t i = 0; i < logins->count; i++) {
        roles[i] = crew_role_of(crew, &logins->items[i]);
        /* A retired host is visited only if the user names it. */
        if (roles[i] == CREW_RETIRED && logins != &crew->recorded)
            roles[i] = CREW_UNKNOWN;
    }
    for (size_t step = 0; step < COUNT_OF(order); step++) {
        for (size_t i = 0; i < logins->count; i++)
            if (roles[i] == order[step])
                crew_visit(crew, &logins->items[i],
                           roles[i] == CREW_WORKER ? "\"$muster\" enlist leave" RELEASE_BUILDS
                                                   : "\"$muster\" enlist leave-all" RELEASE_BUILDS,
                           on_left, crew);
        crew_wait(crew);
    }
    free(roles);
}

static bool any_is_up(const struct crew *crew)
{
    for (size_t i = 0; i < crew->recorded.count; i++)
        if (crew->roles[i] != CREW_RETIRED)
            return true;
    return false;
}

static bool stop_here(struct error *error)
{
    bool stopped;
    if (!enlist_leave(true, &stopped, error))
        return false;
    console_say(stopped ? "stopped what ran in this home" : "nothing was running");
    return true;
}

static int down(const struct login_options *options)
{
    struct crew crew = {0};
    struct logins named = {0};
    struct error error;
    bool done = (!login_options_given(options) || logins_read(&named, options, &error)) &&
                crew_open(&crew, &error);
    if (done && (named.count || any_is_up(&crew)))
        stop_hosts(&crew, named.count ? &named : &crew.recorded);
    else if (done)
        done = stop_here(&error);
    const int status = !done ? console_fail(&error) : crew.failures ? CONSOLE_FAILED : 0;
    crew_close(&crew);
    logins_free(&named);
    return status;
}

int command_down(size_t count, char *const *argv)
{
    struct login_options options = {0};
    struct flags flags = {"down", usage, .list = (const struct flag[]){CREW_FLAGS(&options), {0}}};
    if (flags_parse(&flags, count, argv))
        flags.status = down(&options);
    login_options_free(&options);
    return flags.status;
}
