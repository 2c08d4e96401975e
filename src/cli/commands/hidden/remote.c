#include "cli/commands/hidden/remote.h"

#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/home.h"
#include "host/clock.h"
#include "host/process.h"
#include "link/certificate.h"
#include "link/credentials.h"
#include "link/token.h"
#include "spec/options/flags.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STOP_WAIT_MS = 30000 };

static const struct flags_help help = {
    .synopsis = "muster enlist serve|replicate|join [OPTION]...\n"
                "       muster enlist leave|leave-all",
    .description = "What `muster up` and `muster down` run on each host: serve or join unless that "
                   "is done already, or stop the worker, or stop the coordinator too.",
    .epilogue = "Example: muster up -S host1,host2"};

static bool stop_daemon(enum home_area area, bool *stopped, struct error *error)
{
    const pid_t pid = home_find_daemon(area);
    if (!pid)
        return true;
    *stopped = true;
    if (kill(pid, SIGTERM) != 0)
        return errno == ESRCH || fail_errno(error, "cannot stop process %d", pid);
    kill(pid, SIGCONT);
    return process_await(pid, clock_steady_ms() + STOP_WAIT_MS) ||
           fail(error, "process %d has not stopped after %d seconds", pid, STOP_WAIT_MS / 1000);
}

bool remote_stop_coordinator(struct error *error)
{
    return stop_daemon(HOME_POOL, &(bool){false}, error);
}

bool remote_leave(bool coordinator_too, bool *stopped, struct error *error)
{
    *stopped = false;
    return stop_daemon(HOME_HOST, stopped, error) &&
           (!coordinator_too || stop_daemon(HOME_POOL, stopped, error));
}

enum kinship { OTHER_POOL, OLD_ADDRESS, SAME_POOL };

static enum kinship compare(enum home_area area, const struct token *token)
{
    struct error unreadable;
    struct credentials held;
    char *directory = home_path(area, area == HOME_POOL ? "gate" : "identity", &unreadable);
    const char *name = area == HOME_POOL ? CREDENTIALS_OF_AUTHORITY : CREDENTIALS_OF_MEMBER;
    const bool loaded = directory && credentials_load(&held, directory, name, &unreadable);
    free(directory);
    if (!loaded)
        return OTHER_POOL;
    const struct digest pin =
        certificate_pin(area == HOME_POOL ? held.certificate : held.authority);
    const bool moved = token->addresses.count && held.addresses.count &&
                       !words_contain(&held.addresses, token->addresses.items[0]);
    credentials_free(&held);
    if (memcmp(&pin, &token->pin, sizeof pin) != 0)
        return OTHER_POOL;
    return moved ? OLD_ADDRESS : SAME_POOL;
}

/* Starts one of several coordinators. A newcomer's first option is --join. */
static int replicate(size_t count, char *const *argv)
{
    if (home_find_daemon(HOME_POOL))
        return console_print_format(REMOTE_RUNNING);
    if (home_is_replica() || (count && text_begins(argv[0], "--join")))
        return command_serve(count, argv);
    console_say("it no longer has the pool's ledger");
    return CONSOLE_FAILED;
}

static int join(size_t count, char *const *argv)
{
    const char *text = getenv("MUSTER_TOKEN");
    struct token token;
    struct error error;
    if (!token_parse(text ? text : "", &token, &error))
        return console_fail(&error);
    const bool coordinating =
        home_find_daemon(HOME_POOL) && compare(HOME_POOL, &token) != OTHER_POOL;
    const enum kinship kinship = compare(HOME_HOST, &token);
    words_free(&token.addresses);
    const bool working = home_find_daemon(HOME_HOST);
    if (working && kinship == SAME_POOL)
        return console_print_format(REMOTE_RUNNING);
    if (coordinating)
        return console_print_format(REMOTE_COORDINATING);
    if (working && kinship == OTHER_POOL) {
        console_say("it works for another pool, until `muster down -S` stops that worker");
        return CONSOLE_FAILED;
    }
    bool stopped;
    return remote_leave(false, &stopped, &error) ? command_join(count, argv) : console_fail(&error);
}

int command_remote(size_t count, char *const *argv)
{
    const char *action = count ? argv[0] : "";
    if (strcmp(action, "serve") == 0)
        return home_find_daemon(HOME_POOL) ? console_print_format(REMOTE_RUNNING)
                                           : command_serve(count - 1, argv + 1);
    if (strcmp(action, "replicate") == 0)
        return replicate(count - 1, argv + 1);
    if (strcmp(action, "join") == 0)
        return join(count - 1, argv + 1);
    const bool all = strcmp(action, "leave-all") == 0;
    if (!all && strcmp(action, "leave") != 0) {
        struct buffer text = {0};
        flags_describe(&help, NULL, &text);
        const int status = console_print(&text);
        return strcmp(action, "--help") == 0 ? status : CONSOLE_FAILED;
    }
    bool stopped;
    struct error error;
    if (!remote_leave(all, &stopped, &error))
        return console_fail(&error);
    return console_print_format("%s", stopped ? "" : REMOTE_IDLE);
}
