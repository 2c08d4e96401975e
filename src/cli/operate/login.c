/* `muster login` exchanges a token for a user's credentials, and stores them in this home. */
#include "base/console.h"
#include "cli/command.h"
#include "client/home.h"
#include "link/uplink.h"
#include "spec/options/flags.h"

#include <signal.h>
#include <stdlib.h>

static const struct flags_help help = {
    .synopsis = "muster login [TOKEN] [OPTION]...",
    .description = "Stores a user's credentials for a pool in this home. The token comes from "
                   "`muster invite --role user`, and may be given in MUSTER_TOKEN.",
    .epilogue = "Example: muster login \"$(ssh hub muster invite --role user)\""};

static bool log_in(const char *token, const char *name, const struct words *vias,
                   struct error *error)
{
    if (!token && !vias->count)
        return fail(error, "login needs a token from `muster invite --role user`");
    char *directory = home_make(HOME_USER, error);
    struct uplink_identity identity;
    const bool enrolled = directory && uplink_log_in(directory, token, name, vias, error) &&
                          uplink_identify(directory, &identity, error);
    free(directory);
    if (!enrolled)
        return false;
    console_say("logged in to %s as %s", identity.self.address, identity.self.name);
    return true;
}

int command_login(size_t count, char *const *argv)
{
    const char *name = NULL;
    struct words vias = {0};
    struct flags flags = {
        "login", .help = &help, .max_operands = 1,
        .list = (const struct flag[]){
            {"--name", "NAME",
             "what the pool calls this login (default: after the token and the host)",
             .value = &name},
            {"--via", "HOST:PORT", "reach the coordinator through this member; may be repeated",
             .values = &vias},
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        signal(SIGPIPE, SIG_IGN);
        struct error error;
        char *token = flags_take_token(&flags);
        flags.status = log_in(token, name, &vias, &error) ? 0 : console_fail(&error);
        free(token);
    }
    words_free(&vias);
    return flags.status;
}
