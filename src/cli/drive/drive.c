/* muster drive */
#include "cli/drive/drive.h"
#include "launch/ranks.h"

#include "base/console.h"
#include "base/sibling.h"
#include "cli/command.h"
#include "cli/drive/plugin/protocol.h"
#include "host/signals.h"
#include "spec/options/flags.h"
#include "spec/options/options.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster drive LIB.so [OPTION]... [-- ARGUMENT...]",
    .description =
        "Runs the job that a plug-in describes; <muster/plugin.h> has its interface. The arguments "
        "are the plug-in's. Driving it again delivers the stored results, and runs only the rest.",
    .epilogue = "These are as for `muster run`: -j, -S, --sshloginfile, --ssh, --agree, --compare, "
                "--speculate,\n"
                "--cflags, --setup, --env, --retries, --timeout, --halt, --cpus, --mem, --gpus, "
                "--need, --have,\n"
                "--nice, --priority, --bar and --progress.\n"
                "\n"
                "Example: muster drive matrix.so --pool --copies 2 -- a.txt b.txt"};

/* The options of `muster run` that leave a task one data-part, and its output one result. */
static const struct {
    const char *name, *argument, *help; /* as in struct flag */
    enum { SWITCH, VALUE, TERM } kind;  /* a term can change a result */
    char letter;
} passed[] = {
    {"--pool", NULL, "run on this home's pool", .kind = SWITCH},
    {"--speculate", .kind = SWITCH},
    {"--bar", .kind = SWITCH},
    {"--progress", .kind = SWITCH},
    {"--copies", "N", "run each data-part on N nodes, and deliver every result", .kind = TERM},
    {"--agree", .kind = TERM},
    {"--compare", .kind = TERM},
    {"--cflags", .kind = TERM},
    {"--setup", .kind = TERM},
    {"--env", .kind = TERM},
    {"--jobs", .kind = VALUE, .letter = 'j'},
    {"--sshlogin", .kind = VALUE, .letter = 'S'},
    {"--ssh", .kind = VALUE},
    {"--retries", .kind = VALUE},
    {"--timeout", .kind = VALUE},
    {"--halt", .kind = VALUE},
    {"--cpus", .kind = VALUE},
    {"--mem", .kind = VALUE},
    {"--gpus", .kind = VALUE},
    {"--need", .kind = VALUE},
    {"--have", .kind = VALUE},
    {"--nice", .kind = VALUE},
    {"--priority", .kind = VALUE},
    {"--sshloginfile", .kind = VALUE},
};

/* Each variable, and each function of Bash, that --env names. */
static void add_values(struct words *terms, const char *names)
{
    for (int size; (size = (int)strcspn(names += strspn(names, ","), ",")); names += size) {
        char *spellings[] = {alloc_format("%.*s", size, names),
                             alloc_format("BASH_FUNC_%.*s%%%%", size, names)};
        for (size_t i = 0; i < COUNT_OF(spellings); i++) {
            const char *value = getenv(spellings[i]);
            if (value)
                words_adopt(terms, alloc_format("%s=%s", spellings[i], value));
            free(spellings[i]);
        }
    }
}

/* Adds the library and its arguments to plugin. False when the command is over, with *status. */
static bool read_flags(struct drive *drive, size_t count, char *const *argv, struct words *plugin,
                       int *status)
{
    const size_t own = flags_count_own(count, argv);
    bool given[COUNT_OF(passed)] = {0};
    struct words values[COUNT_OF(passed)] = {0};
    struct flag list[COUNT_OF(passed) + 2] = {
        {"--fresh", NULL, "drop the stored results first", .given = &drive->fresh}};
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        list[i + 1] = (struct flag){passed[i].name,
                                    passed[i].argument,
                                    passed[i].help,
                                    .values = &values[i],
                                    .letter = passed[i].letter,
                                    .given = passed[i].kind == SWITCH ? &given[i] : NULL};
    struct flags flags = {"drive", .help = &help, .list = list, .min_operands = 1,
                          .max_operands = 1};
    const bool read = flags_parse(&flags, own, argv);
    *status = flags.status;
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        if (given[i])
            words_add(&drive->options, passed[i].name);
        for (size_t k = 0; k < values[i].count; k++) {
            char *option = alloc_format("%s=%s", passed[i].name, values[i].items[k]);
            words_adopt(&drive->options, option);
            if (passed[i].kind == TERM)
                words_add(&drive->terms, option);
            if (strcmp(passed[i].name, "--env") == 0)
                add_values(&drive->terms, values[i].items[k]);
        }
        words_free(&values[i]);
    }
    if (read)
        words_add(plugin, flags.operands[0]);
    for (size_t i = own + 1; i < count; i++)
        words_add(plugin, argv[i]);
    return read;
}

static bool check_options(struct drive *drive, struct error *error)
{
    words_add(&drive->options, "--plain");
    words_add(&drive->options, "--no-ledger");
    struct options *options = options_parse(drive->options.count, drive->options.items, error);
    if (!options)
        return false;
    drive->pool = options->pool;
    drive->duplicates = MAX(options->job.copies, 1);
    options_free(options);
    return true;
}

static void become_helper(const struct drive *drive, const struct words *plugin, int socket)
{
    dup2(socket, PLUGIN_FD);
    fcntl(PLUGIN_FD, F_SETFD, 0);
    struct words argv = {0};
    words_add(&argv, drive->data);
    words_adopt(&argv, alloc_format("%" PRIu32, drive->duplicates));
    for (size_t i = 0; i < plugin->count; i++)
        words_add(&argv, plugin->items[i]);
    struct error error;
    sibling_exec("muster-plugin", argv.count, argv.items, &error);
    dprintf(PLUGIN_FD, "%c%s%c", PLUGIN_FAILED, error.text, '\0');
    _exit(0);
}

/* If the helper has died, the next read shows it. */
static void send_results(const struct drive_part *part, int socket)
{
    struct buffer words = {0};
    for (size_t i = 0; i < part->names.count; i++)
        buffer_format(&words, "%s/%s%c", part->drive->results, part->names.items[i], '\0');
    for (ssize_t sent = 0, at = 0; sent >= 0 && (size_t)at < words.size; at += sent)
        sent = send(socket, words.data + at, words.size - (size_t)at, MSG_NOSIGNAL);
    buffer_free(&words);
}

enum { UNDECIDED = -1 };

static int obey(struct drive_part *part, const char *word, int socket)
{
    if (word[0] == PLUGIN_JOB_PART) {
        drive_part_free(part);
        part->id = alloc_string(word + 1);
    } else if (word[0] == PLUGIN_CODE && part->id && !part->code) {
        part->code = alloc_string(word + 1);
    } else if (word[0] == PLUGIN_DATA_PART) {
        words_add(&part->data_ids, word + 1);
    } else if (word[0] == PLUGIN_RUN && part->code && !part->program) {
        const int status = drive_part_run(part);
        if (status)
            return status;
        send_results(part, socket);
    } else if (word[0] == PLUGIN_SUCCEEDED) {
        return 0;
    } else {
        console_say("%s",
                    word[0] == PLUGIN_FAILED ? word + 1 : "the plug-in wrote to descriptor 3");
        return CONSOLE_FAILED;
    }
    return UNDECIDED;
}

static int follow(const struct drive *drive, int socket)
{
    FILE *requests = fdopen(socket, "r");
    struct drive_part part = {.drive = drive};
    char *word = NULL;
    size_t capacity = 0;
    int status = UNDECIDED;
    while (status == UNDECIDED && getdelim(&word, &capacity, '\0', requests) > 0)
        status = obey(&part, word, socket);
    drive_part_free(&part);
    free(word);
    fclose(requests);
    return status;
}

static int conclude(int status, int helper_end)
{
    if (status > 0 || (status == 0 && helper_end == 0))
        return status;
    if (WIFSIGNALED(helper_end) && WTERMSIG(helper_end) == SIGPIPE)
        signals_raise(SIGPIPE);
    if (WIFSIGNALED(helper_end))
        console_say("the plug-in has died (%s); driving it again repeats no finished part",
                    strsignal(WTERMSIG(helper_end)));
    else
        console_say("the plug-in has exited with status %d; driving it again repeats no finished "
                    "part",
                    WEXITSTATUS(helper_end));
    return CONSOLE_FAILED;
}

static int run(const struct drive *drive, const struct words *plugin)
{
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no exit status can be had */
    int sockets[2];
    const pid_t parent = getpid();
    const pid_t helper =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 ? fork() : -1;
    if (helper < 0) {
        struct error error;
        error_format_errno(&error, "cannot start a process");
        return console_fail(&error);
    }
    if (helper == 0) {
        if (!signals_on_parent_death(parent, SIGKILL))
            _exit(CONSOLE_FAILED);
        become_helper(drive, plugin, sockets[1]);
    }
    close(sockets[1]);
    const int status = follow(drive, sockets[0]);
    int helper_end = 0;
    waitpid(helper, &helper_end, 0);
    return conclude(status, helper_end);
}

int command_drive(size_t count, char *const *argv)
{
    struct drive drive = {.lock = -1};
    struct words plugin = {0};
    struct error error;
    int status;
    if (read_flags(&drive, count, argv, &plugin, &status))
        status = ranks_forbid("drive", &error) && check_options(&drive, &error) &&
                         drive_home_open(&drive, plugin.items, &error)
                     ? run(&drive, &plugin)
                     : console_fail(&error);
    drive_home_close(&drive);
    words_free(&drive.options);
    words_free(&drive.terms);
    words_free(&plugin);
    return status;
}
