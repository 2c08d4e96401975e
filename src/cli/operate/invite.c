/* `muster invite` prints a token with which a worker joins the pool, or a person logs in. */
#include "base/console.h"
#include "base/units.h"
#include "cli/command.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster invite [OPTION]...",
    .description =
        "Prints a token for `muster join`, `muster login` or `muster serve --join`. "
        "Keep it as you would a password. A worker runs tasks, a user also has jobs of their own, "
        "and an admin may do everything. A coordinator keeps a copy of the pool, and may lead it.",
    .epilogue = "Example: muster invite --role user --name ann --uses 1 --expires 1h"};

static bool read_role(const char *text, Wire__Role *role, struct error *error)
{
    for (*role = WIRE__ROLE__ROLE_WORKER; *role <= WIRE__ROLE__ROLE_COORDINATOR; ++*role)
        if (strcmp(text, link_role_name((enum link_role) * role)) == 0)
            return true;
    return fail(error, "--role %s: use worker, user, admin or coordinator", text);
}

static bool read_limits(const char *uses, const char *expires, Wire__Request *request,
                        struct error *error)
{
    uint64_t use_count = 0, lifetime_ms = 0;
    if (uses && (!units_count(uses, UINT32_MAX, &use_count, error) || !use_count))
        return fail(error, "--uses %s: use a whole number from 1", uses);
    if (strcmp(expires, "never") != 0 &&
        (!units_duration_ms(expires, &lifetime_ms, error) || !lifetime_ms))
        return fail(error, "--expires %s: use a duration such as 90s, 1h or 7d, or never", expires);
    request->uses = (uint32_t)use_count;
    request->lifetime_s = (lifetime_ms + 999) / 1000;
    return true;
}

int command_invite(size_t count, char *const *argv)
{
    const char *role = "worker", *name = "", *uses = NULL, *expires = "1d";
    struct flags flags = {
        "invite", .help = &help,
        .list = (const struct flag[]){
            {"--role", "worker|user|admin|coordinator",
             "what its holder may do; the default is worker", .value = &role},
            {"--name", "NAME",
             "who owns the jobs of this user or admin, or what the machine is called",
             .value = &name},
            {"--uses", "N", "how many may use it (default: any number)", .value = &uses},
            {"--expires", "DURATION", "how long it can be used, or `never` (default 1d)",
             .value = &expires},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    Wire__Request request = session_request(WIRE__REQUEST__KIND__INVITE, 0);
    request.name = proto_borrow(name);
    struct error error;
    Wire__Response *response =
        read_role(role, &request.role, &error) && read_limits(uses, expires, &request, &error)
            ? session_ask_once(&request, &error)
            : NULL;
    if (!response)
        return console_fail(&error);
    if (response->n_logins)
        console_say("%s is already in `muster users`, and this token gives the same jobs", name);
    const int status = console_print_format("%s\n", response->token);
    proto_free(response);
    return status;
}
