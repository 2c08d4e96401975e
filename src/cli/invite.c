/* muster invite, and muster login */
#include "base/units.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/home.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

static const char invite_usage[] =
    "Usage: muster invite [OPTION]...\n"
    "\n"
    "Prints a token for `muster join` or `muster login`. Keep it as you would a password.\n"
    "\n"
    "  --role worker|user  a worker runs tasks (default); a user also submits and reads jobs\n"
    "  --uses N            how many may use it (default: any number)\n"
    "  --expires DURATION  how long it can be used, or `never` (default 1d)\n"
    "\n"
    "Example: muster invite --role user --uses 1 --expires 1h\n";

static const char login_usage[] =
    "Usage: muster login [TOKEN] [OPTION]...\n"
    "\n"
    "Stores a user's credentials for a pool in this home. The token comes from\n"
    "`muster invite --role user`, and may be given in MUSTER_TOKEN.\n"
    "\n"
    "  --name NAME      what the pool calls this user (default: the host's name)\n"
    "  --via HOST:PORT  reach the coordinator through this member; may be repeated\n"
    "\n"
    "Example: muster login \"$(ssh hub muster invite --role user)\"\n";

static char *invite(const char *role, const char *uses, const char *expires, struct error *error)
{
    const bool for_user = strcmp(role, "user") == 0;
    uint64_t use_count = 0, lifetime_ms = 0;
    if (!for_user && strcmp(role, "worker") != 0)
        error_format(error, "--role %s: use worker or user", role);
    else if (uses && (!units_count(uses, UINT32_MAX, &use_count, error) || !use_count))
        error_format(error, "--uses %s: use a whole number from 1", uses);
    else if (strcmp(expires, "never") != 0 &&
             (!units_duration_ms(expires, &lifetime_ms, error) || !lifetime_ms))
        error_format(error, "--expires %s: use a duration such as 90s, 1h or 7d, or never",
                     expires);
    else
        return session_invite(for_user ? LINK_USER : LINK_WORKER, (uint32_t)use_count,
                              (lifetime_ms + 999) / 1000, error);
    return NULL;
}

int command_invite(size_t count, char *const *argv)
{
    const char *role = "worker", *uses = NULL, *expires = "1d";
    struct flags flags = {"invite", invite_usage,
                          .list = (const struct flag[]){{"--role", .value = &role},
                                                        {"--uses", .value = &uses},
                                                        {"--expires", .value = &expires},
                                                        {0}}};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct error error;
    char *token = invite(role, uses, expires, &error);
    if (!token)
        return command_fail(&error);
    struct buffer text = {0};
    buffer_format(&text, "%s\n", token);
    free(token);
    return command_print(&text);
}

static bool log_in(const char *token, const char *name, const struct words *vias,
                   struct error *error)
{
    if (!token || !*token)
        return fail(error, "login needs a token from `muster invite --role user`");
    char *directory = home_make(HOME_USER, error);
    struct uplink_identity identity;
    const bool enrolled = directory && uplink_enrol_via(directory, token, name, vias, error) &&
                          uplink_identify(directory, &identity, error);
    free(directory);
    if (!enrolled)
        return false;
    if (identity.self.role != LINK_USER)
        return fail(error, "that token is a worker's, which may not submit or read jobs; "
                           "`muster invite --role user` prints a user's");
    command_say("logged in to %s as %s", identity.self.address, identity.self.name);
    return true;
}

int command_login(size_t count, char *const *argv)
{
    const char *name = NULL;
    struct words vias = {0};
    struct flags flags = {
        "login", login_usage, .max_operands = 1,
        .list = (const struct flag[]){{"--name", .value = &name}, {"--via", .values = &vias}, {0}}};
    if (flags_parse(&flags, count, argv)) {
        signal(SIGPIPE, SIG_IGN);
        struct error error;
        const char *token = flags.operands[0] ? flags.operands[0] : getenv("MUSTER_TOKEN");
        flags.status = log_in(token, name, &vias, &error) ? 0 : command_fail(&error);
    }
    words_free(&vias);
    return flags.status;
}
