/* `muster invite` prints a token with which a worker joins the pool, or a user logs in. */
#include "base/console.h"
#include "base/units.h"
#include "cli/command.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"

#include <stdlib.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster invite [OPTION]...",
    .description =
        "Prints a token for `muster join` or `muster login`. Keep it as you would a password.",
    .epilogue = "Example: muster invite --role user --uses 1 --expires 1h"};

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
    struct flags flags = {
        "invite", .help = &help,
        .list = (const struct flag[]){
            {"--role", "worker|user",
             "a worker runs tasks (default); a user also submits and reads jobs", .value = &role},
            {"--uses", "N", "how many may use it (default: any number)", .value = &uses},
            {"--expires", "DURATION", "how long it can be used, or `never` (default 1d)",
             .value = &expires},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct error error;
    char *token = invite(role, uses, expires, &error);
    if (!token)
        return console_fail(&error);
    const int status = console_print_format("%s\n", token);
    free(token);
    return status;
}
