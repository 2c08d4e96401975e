/* `muster exec` runs one program on the pool as if it were local. It is a `run --pool -u --pipe`
 * with one block and no replacement strings, and takes those options of `run` that suit one task.
 */
#include "base/console.h"
#include "cli/command.h"
#include "input/template/prelude.h"
#include "spec/options/flags.h"
#include "spec/options/options.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long --detach waits to learn whether a pipe is meant for the task. */
enum { SILENT_PIPE_MS = 250 };

static const struct flags_help help = {
    .synopsis = "muster exec [OPTION]... [--] PROGRAM [ARGUMENT]...",
    .description =
        "Runs one program on this home's pool, as if it were local. No shell or {} expands its "
        "words. Its input and output are live, and its exit status and signals pass through. "
        "Ctrl-C cancels it. If the coordinator is away, the command waits for it.",
    .epilogue = "Example: muster exec --cpus 8 -- xz -T8 <reads.fq >reads.fq.xz"};

/* Options of `run`, whose table reads their values. */
static const struct flag shared_flags[] = {
    {"--cpus", "N", .help = "the cores that it reserves"},
    {"--mem", "SIZE", .help = "the memory that it reserves"},
    {"--mem-limit", "SIZE", .help = "kill it if it uses more memory"},
    {"--mem-limit", "SIZE", .help = "kill it if it uses more memory than this"},
    {"--gpus", "N", .help = "the GPUs that it reserves"},
    {"--need", "NAME[=N]", .help = "any other resource that it reserves"},
    {"--lock", "NAME", .help = "it holds this lock, as under `muster lock`"},
    {"--seats", "N", .help = "how many may hold that lock at once"},
    {"--name", "NAME", .help = "a name for the job, which commands take in place of its number"},
    {"--priority", "N", .help = "a job with a higher one goes first; the default is 0"},
    {"--after", "JOB[,JOB]", .help = "start when those jobs have succeeded"},
    {"--after-any", "JOB[,JOB]", .help = "start when those jobs have ended"},
    {"--retries", "N", .help = "try it up to N times, and print only the last try, at its end"},
    {"--timeout", "TIME", .help = "stop it after TIME, and exit with 124"},
    {"--term-seq", "LIST",
     .help = "the signals and milliseconds that stop it; the default is TERM,3000"},
    {"--nice", "N", .help = "its niceness"},
    {"--workdir", "DIR", .help = "where it runs, in place of the current directory"},
    {"--tmpdir", "DIR", .help = "where this command's temporary files go"},
    {"--env", "NAME[,NAME]...", .help = "take along exported variables"},
    {"--env-all", .help = "take along the whole environment, which the pool stores"},
    {"--transferfile", "FILE",
     .help = "it runs in a private directory, with this file or directory"},
    {"--return", "FILE", .help = "the same, and this comes back on success"},
};

/* The options as they were typed. */
struct exec_options {
    bool detaches, reads_input, reads_no_input;
    struct words values[COUNT_OF(shared_flags)];
    bool given[COUNT_OF(shared_flags)];
};

static bool has_no_input(const struct stat *input)
{
    struct stat null;
    return isatty(STDIN_FILENO) ||
           (S_ISCHR(input->st_mode) && stat("/dev/null", &null) == 0 &&
            input->st_rdev == null.st_rdev) ||
           (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY; /* as under nohup */
}

/* Input whose end is in sight is stored with the task. Any other may never end, as when a pipe is
 * merely inherited from ssh, so the task starts without waiting for it. */
static void choose_input(const struct exec_options *typed, struct options *options)
{
    struct stat input;
    options->blocks.cut = typed->reads_input ? BLOCKS_ALL_STANDARD_INPUT : BLOCKS_ONE_EMPTY;
    if (typed->reads_input || typed->reads_no_input || fstat(STDIN_FILENO, &input) != 0 ||
        has_no_input(&input))
        return;
    struct pollfd state = {.fd = STDIN_FILENO, .events = POLLIN};
    poll(&state, 1, typed->detaches ? SILENT_PIPE_MS : 0);
    const bool ends =
        S_ISREG(input.st_mode) || (S_ISFIFO(input.st_mode) && (state.revents & POLLHUP));
    if (!ends && !typed->detaches)
        options->job.live_input = true;
    else if (state.revents & POLLIN)
        options->blocks.cut = BLOCKS_ALL_STANDARD_INPUT;
    else if (!ends)
        console_say("nothing has come on standard input, so the task gets none; --stdin waits for "
                    "it, and --no-stdin does not look");
}

/* The command line of `run` for these options. A placeholder stands for the program, whose words
 * `run` would search for its separators. */
static void spell_for_run(const struct exec_options *typed, struct words *words)
{
    static const char *const fixed[] = {"--plain", "--pool",    "--pipe",
                                        "--quote", "--ungroup", "--term-seq=TERM,3000"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        words_add(words, fixed[i]);
    for (size_t i = 0; i < COUNT_OF(shared_flags); i++) {
        if (typed->given[i])
            words_add(words, shared_flags[i].name);
        for (size_t k = 0; k < typed->values[i].count; k++)
            words_adopt(words,
                        alloc_format("%s=%s", shared_flags[i].name, typed->values[i].items[k]));
    }
    words_add(words, "PROGRAM");
}

static int run_program(const struct exec_options *typed, size_t count, char *const *program)
{
    struct words words = {0};
    struct error error;
    spell_for_run(typed, &words);
    struct options *options = NULL;
    if (!count || !program[0][0])
        error_format(&error, "exec needs a program; see `muster exec --help`");
    else if (typed->reads_input && typed->reads_no_input)
        error_format(&error, "--stdin cannot be combined with --no-stdin");
    else
        options = options_parse(words.count, words.items, &error);
    if (options) {
        options->exec = true;
        options->job.syntax->verbatim = true;
        options->submit = typed->detaches;
        options->job.command = (char **)program;
        options->job.n_command = count;
        options->job.element = "exec"; /* so that no `run --resume` takes the job for its own */
        unsetenv(PRELUDE_VARIABLE);    /* there is no shell to run it */
        choose_input(typed, options);
    }
    const int status = options ? command_run_quietly(options) : console_fail(&error);
    options_free(options);
    words_free(&words);
    return status;
}

int command_exec(size_t count, char *const *argv)
{
    enum { OWN_FLAGS = 3 };
    struct exec_options typed = {0};
    struct flag list[OWN_FLAGS + COUNT_OF(shared_flags) + 1] = {
        {"--detach", NULL, "print the job's number once it is durable, and leave",
         .given = &typed.detaches},
        {"--no-stdin", NULL, "give it no standard input", .given = &typed.reads_no_input,
         .letter = 'n'},
        {"--stdin", NULL, "read standard input to its end first, even from a terminal",
         .given = &typed.reads_input},
    };
    for (size_t i = 0; i < COUNT_OF(shared_flags); i++) {
        struct flag *flag = &list[OWN_FLAGS + i];
        *flag = shared_flags[i];
        flag->values = flag->argument ? &typed.values[i] : NULL;
        flag->given = flag->argument ? NULL : &typed.given[i];
    }
    struct flags flags = {"exec", .help = &help, .list = list, .ends_at_operand = true};
    if (flags_parse(&flags, count, argv))
        flags.status = run_program(&typed, count - flags.taken, argv + flags.taken);
    for (size_t i = 0; i < COUNT_OF(shared_flags); i++)
        words_free(&typed.values[i]);
    return flags.status;
}
