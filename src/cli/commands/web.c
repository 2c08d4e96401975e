/* `muster web` starts the dashboard, which is a separate program so that `muster` needs no HTTP
 * library. */
#include "base/console.h"
#include "base/sibling.h"
#include "cli/command.h"

int command_web(size_t count, char *const *argv)
{
    struct error error;
    sibling_exec("muster-web", count, argv, &error);
    console_say("%s; it is built where libmicrohttpd is installed, and `muster top` shows the same",
                error.text);
    return CONSOLE_FAILED;
}
