/* The entry point of `muster`, which finds the command by its name and runs it. */
#include "base/console.h"
#include "cli/command.h"
#include "host/sandbox/sandbox_init.h"
#include "ssh/prompt.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

struct command {
    const char *name;
    int (*run)(size_t count, char *const *argv);
    const char *summary; /* NULL for one that users need not know */
};

static int run(size_t count, char *const *argv)
{
    return command_run(count, argv, false);
}

static const struct command commands[] = {
    {"run", run, "run a command for each item, with GNU parallel's command line"},
    {"drive", command_drive, "run the job that a plug-in describes"},
    {"job", command_job, "run a job of several stages, from a file"},
    {"status", command_status, "list past runs and a pool's jobs, or show one"},
    {"tasks", command_tasks, "list the tasks of a job or a run, or the attempts of one"},
    {"serve", command_serve, "coordinate a pool"},
    {"join", command_join, "run a pool's tasks on this machine"},
    {"submit", command_submit, "give a job to the pool, and print its number"},
    {"exec", command_exec, "run one program on the pool, as if it were local"},
    {"add", command_add, "give an open job one task, which may come after others"},
    {"close", command_close, "let an open job end"},
    {"wait", command_wait, "wait for a job to end"},
    {"output", command_output, "print a job's output, or follow a running task's"},
    {"fetch", command_fetch, "write the files that a job returned"},
    {"why", command_why, "say why a job's tasks wait"},
    {"top", command_top, "watch and steer the pool in the terminal"},
    {"web", command_web, "watch and steer the pool in a browser"},
    {"report", command_report, "print a page about a job or a run, or a table of its tasks"},
    {"cancel", command_cancel, "end a job now, or some of its tasks"},
    {"set", command_set, "change a job's priority, cap, retries or timeout while it runs"},
    {"pause", command_pause, "start no more of a job's tasks"},
    {"resume", command_resume, "let a paused job go on"},
    {"retry", command_retry, "run a job's failed and unfinished tasks again"},
    {"remove", command_remove, "delete ended jobs, by name or by age"},
    {"invite", command_invite, "print a token for joining or logging in"},
    {"login", command_login, "store a user's credentials for a pool"},
    {"users", command_users, "list who may log in"},
    {"nodes", command_nodes, "list a pool's members"},
    {"usage", command_usage, "show how much of the pool each owner has had"},
    {"each", command_each, "run a command once on every node"},
    {"lock", command_lock, "run a command while it holds a lock of the pool, or of this machine"},
    {"value", command_value, "read or write a small value that the pool keeps"},
    {"service", command_service, "offer a service under a name, or find where it runs"},
    {"drain", command_drain, "give a node no more tasks"},
    {"owner", command_owner, "pause or resume the pool's work on this machine"},
    {"autostart", command_autostart, "bring this machine's serve and join back after a reboot"},
    {"revoke", command_revoke, "put a member out of the pool"},
    {"backup", command_backup, "write the whole pool to a file, while it runs"},
    {"restore", command_restore, "make this home's pool from such a file"},
    {"redirect", command_redirect, "give this home the new address of its coordinator"},
    {"sim", command_sim, "simulate pools under faults, and algorithms on any graph"},
    {"up", command_up, "make a pool of SSH hosts that have nothing installed"},
    {"down", command_down, "stop what up started"},
    {"agent", command_agent, NULL},
    {"enlist", command_remote, NULL},
    {"embedded", command_embedded, NULL},
    {SANDBOX_INIT_COMMAND, sandbox_init_main, NULL},
};

static void describe(struct buffer *text)
{
    buffer_add_text(text, "Muster runs a large batch of work, and loses none of it.\n\n"
                          "Usage: muster COMMAND [OPTION]...\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i].summary)
            buffer_format(text, "  %-9s %s\n", commands[i].name, commands[i].summary);
    buffer_add_text(text, "\nExample: muster run gzip -9 {} ::: *.log\nEach command has --help.\n");
}

/* A file that took the number of a closed stream would receive the output. Opened for reading,
 * the stand-in still fails every write. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    /* Otherwise each part of a file in transit gets fresh pages from the kernel. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    if (argc == 2 && getenv(PROMPT_VARIABLE))
        return prompt_ask(argv[1]);
    if (argc > 0 && strcmp(basename(argv[0]), "parallel") == 0)
        return command_run((size_t)argc - 1, argv + 1, true);
    if (argc > 0 && strcmp(basename(argv[0]), "sem") == 0)
        return command_sem((size_t)argc - 1, argv + 1);
    const char *name = argc > 1 ? argv[1] : "--help";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run((size_t)argc - 2, argv + 2);

    struct buffer text = {0};
    if (strcmp(name, "--version") == 0) {
        buffer_add_text(&text, "muster " MUSTER_VERSION "\n");
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
               strcmp(name, "help") == 0) {
        describe(&text);
    } else {
        console_say("there is no command '%s'; `muster --help` lists them", name);
        return CONSOLE_FAILED;
    }
    return console_print(&text);
}
