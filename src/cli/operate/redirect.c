/* `muster redirect` tells this home's login and workers where their coordinator now is. */
#include "link/redirect.h"
#include "base/console.h"
#include "base/map.h"
#include "cli/command.h"
#include "client/home.h"
#include "link/address.h"
#include "link/uplink.h"
#include "spec/options/flags.h"

#include <signal.h>
#include <stdlib.h>

static const struct flags_help help = {
    .synopsis = "muster redirect HOST:PORT [OPTION]...",
    .description =
        "Gives this home's login and workers the new address of their coordinator, once it has "
        "checked that the pool answers there. It needs no token. A worker that is running keeps "
        "its tasks, and dials the new address when it has lost its link.",
    .epilogue = "Example: muster redirect hub2.example.org:7070"};

struct redirection {
    const char *address;
    bool unchecked;
    bool direct;
    struct words directories;
    uint64_t pool; /* whose members are meant */
};

static bool check_address(const char *text, struct error *error)
{
    struct address address;
    return address_parse(text, &address, error) &&
           ((address.host[0] && address.port) ||
            fail(error, "give the coordinator's HOST:PORT, not %s", text));
}

/* A home may be in several pools. The one that answers at the address is meant. */
static bool find_pool(struct redirection *redirection, struct error *error)
{
    struct map tried = {0};
    error_format(error, "this home has neither joined a pool nor logged in to one");
    for (size_t i = 0; i < redirection->directories.count; i++) {
        const char *directory = redirection->directories.items[i];
        struct uplink_identity identity;
        if (!uplink_identify(directory, &identity, error) || map_get(&tried, identity.pool))
            continue;
        map_put(&tried, identity.pool, redirection);
        if (redirection->unchecked ||
            (!redirection->pool && redirect_check(directory, redirection->address, error)))
            redirection->pool = identity.pool;
    }
    const bool ambiguous = redirection->unchecked && tried.count > 1;
    map_free(&tried, NULL);
    if (ambiguous)
        return fail(error, "this home is in several pools, so leave out --no-check");
    return redirection->pool || fail_wrap(error, "%s; nothing has changed", error->text);
}

static bool redirect_one(const struct redirection *redirection, const char *directory,
                         struct error *error)
{
    struct uplink_identity identity;
    struct words vias = {0};
    if (!uplink_identify(directory, &identity, error) || !uplink_read_vias(directory, &vias, error))
        return false;
    const bool relayed = vias.count && !redirection->direct;
    words_free(&vias);
    if (identity.pool != redirection->pool)
        console_say("%s is in another pool, and stays as it is", identity.self.name);
    else if (relayed)
        console_say("%s goes through other members, and stays as it is unless you add --direct",
                    identity.self.name);
    else if (redirect_store(directory, redirection->address, error))
        console_say("%s now dials %s", identity.self.name, redirection->address);
    else
        return false;
    return true;
}

int command_redirect(size_t count, char *const *argv)
{
    struct redirection redirection = {0};
    struct flags flags = {
        "redirect", .help = &help, .min_operands = 1, .max_operands = 1,
        .list = (const struct flag[]){
            {"--no-check", NULL, "take the address on trust, as before the pool has moved",
             .given = &redirection.unchecked},
            {"--direct", NULL, "also for members that have --via; restart such a worker afterwards",
             .given = &redirection.direct},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    signal(SIGPIPE, SIG_IGN);
    redirection.address = flags.operands[0];
    home_list_enrolled(&redirection.directories);
    struct error error;
    const bool found =
        check_address(redirection.address, &error) && find_pool(&redirection, &error);
    int status = found ? 0 : console_fail(&error);
    for (size_t i = 0; found && i < redirection.directories.count; i++)
        if (!redirect_one(&redirection, redirection.directories.items[i], &error))
            status = console_fail(&error);
    words_free(&redirection.directories);
    return status;
}
