/* `muster owner` pauses or resumes the pool's work on this machine. */
#include "base/console.h"
#include "base/file.h"
#include "cli/command.h"
#include "client/home.h"
#include "daemon/idle_options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster owner pause|resume",
    .description =
        "Takes this machine back from its pool, or lends it again. A pause stops the tasks of this "
        "home's `join` or `serve` at once, and lasts through a restart. It needs no coordinator.",
    .epilogue = "Example: muster owner pause; ./game; muster owner resume"};

/* Returns how many there are. Signal 0 only counts them. */
static int signal_nodes(int number)
{
    static const enum home_area areas[] = {HOME_HOST, HOME_POOL, HOME_POOL_WORKER};
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        const pid_t pid = home_find_daemon(areas[i]);
        count += pid && kill(pid, number) == 0;
    }
    return count;
}

static bool mark_paused(const char *path, struct error *error)
{
    if (!signal_nodes(0))
        return fail(error, "no `join` or `serve` of this home runs here; one that another account "
                           "or MUSTER_HOME started is paused from there");
    char *area = home_make(HOME_HOST, error);
    if (!area)
        return false;
    free(area);
    return file_create(path, O_TRUNC, 0600, "", 0) || fail_errno(error, "cannot create %s", path);
}

static bool unmark_paused(const char *path, struct error *error)
{
    if (unlink(path) == 0)
        return true;
    if (errno != ENOENT)
        return fail_errno(error, "cannot remove %s", path);
    console_say("this machine was not paused");
    return true;
}

int command_owner(size_t count, char *const *argv)
{
    struct flags flags = {"owner", .help = &help, .min_operands = 1, .max_operands = 1};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    const bool pausing = strcmp(flags.operands[0], "pause") == 0;
    if (!pausing && strcmp(flags.operands[0], "resume") != 0) {
        console_say("owner takes pause or resume, not %s", flags.operands[0]);
        return CONSOLE_FAILED;
    }
    struct error error;
    char *path = idle_pause_path(&error);
    const bool done = path && (pausing ? mark_paused(path, &error) : unmark_paused(path, &error));
    free(path);
    if (!done)
        return console_fail(&error);
    signal_nodes(OWNER_MONITOR_SIGNAL);
    return 0;
}
