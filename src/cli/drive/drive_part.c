/* A job-part is a `muster run` of those data-parts whose results are not stored. */
#include "cli/drive/drive.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/input/program.h"
#include "client/output/drive_results.h"
#include "host/signals.h"
#include "spec/options/options.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the results of all its data-parts depend on. */
static bool describe(struct drive_part *part, struct buffer *text, struct error *error)
{
    struct words none = {0}, abilities = {0};
    Wire__Program *program = program_read(part->code, &none, &abilities, error);
    words_free(&abilities);
    if (!program)
        return false;
    part->program = alloc_string(program->name);
    buffer_add(text, part->id, strlen(part->id) + 1);
    for (size_t i = 0; i < program->n_files; i++)
        proto_pack_frame(program->files[i], text);
    for (size_t i = 0; i < part->drive->terms.count; i++)
        buffer_add(text, part->drive->terms.items[i], strlen(part->drive->terms.items[i]) + 1);
    proto_free(program);
    return true;
}

static bool name_data_part(struct drive_part *part, const char *id, const struct buffer *shared,
                           struct error *error)
{
    char *path = alloc_format("%s/%s", part->drive->data, id);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct blob key;
    EVP_MD_CTX *digest = blob_digest_start();
    blob_digest_add(digest, shared->data, shared->size);
    const bool read = fd >= 0 && blob_digest_file(digest, fd, -1, UINT64_MAX, &key.size);
    blob_digest_finish(digest, &key);
    char *name = alloc_format("%s.%s", id, blob_name(&key).text);
    char *named = alloc_format("%s/%s", part->drive->data, name);
    const bool renamed =
        (read && rename(path, named) == 0) || fail_errno(error, "cannot read %s", path);
    words_adopt(&part->names, name);
    if (fd >= 0)
        close(fd);
    EVP_MD_CTX_free(digest);
    free(named);
    free(path);
    return renamed;
}

static bool name_data(struct drive_part *part, struct error *error)
{
    struct buffer shared = {0}, all = {0};
    bool named = describe(part, &shared, error);
    for (size_t i = 0; named && i < part->data_ids.count; i++) {
        named = name_data_part(part, part->data_ids.items[i], &shared, error);
        buffer_add_text(&all, part->names.items[i]);
    }
    const struct blob hash = blob_of_bytes(all.data, all.size);
    part->all = blob_name(&hash);
    buffer_free(&all);
    buffer_free(&shared);
    return named;
}

/* *first gets the index of the first. */
static size_t count_missing(const struct drive_part *part, size_t *first)
{
    size_t missing = 0;
    for (size_t i = 0; i < part->names.count; i++)
        if (!drive_results_has(part->drive->results, part->names.items[i]) && missing++ == 0)
            *first = i;
    return missing;
}

/* "/./" makes a file's name on another machine start there. */
static bool write_list(const struct drive_part *part, const char *path, struct error *error)
{
    FILE *list = fopen(path, "we");
    for (size_t i = 0; list && i < part->names.count; i++)
        if (!drive_results_has(part->drive->results, part->names.items[i]))
            fprintf(list, "%s/./%s%c", part->drive->data, part->names.items[i], '\0');
    const bool whole = list && !ferror(list);
    return (list && fclose(list) == 0 && whole) || fail_errno(error, "cannot write %s", path);
}

static int run_missing(struct drive_part *part)
{
    const struct drive *drive = part->drive;
    struct error error;
    if (drive->pool && !drive_pool_collect(part, &error))
        return console_fail(&error);
    size_t first;
    if (!count_missing(part, &first))
        return 0;
    char *list = alloc_format("%s/list", drive->data);
    struct words argv = {0};
    for (size_t i = 0; i < drive->options.count; i++)
        words_add(&argv, drive->options.items[i]);
    words_adopt(&argv, alloc_format("--source=%s", part->code));
    words_adopt(&argv, alloc_format("--arg-file=%s", list));
    words_add(&argv, "--null");
    words_add(&argv, "--transfer");
    words_adopt(&argv, alloc_format("./%s < {}", part->program));
    struct options *options =
        write_list(part, list, &error) ? options_parse(argv.count, argv.items, &error) : NULL;
    if (options)
        options->drive = (struct options_drive){drive->results, drive_pool_note, .context = part};
    const int status = options ? command_run_quietly(options) : console_fail(&error);
    options_free(options);
    words_free(&argv);
    free(list);
    return status;
}

/* A terminal's signals reach the child too; those from kill() are passed on. */
static int await_child(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    for (siginfo_t cause; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(awaited, &cause) > 0 && cause.si_signo != SIGCHLD &&
            cause.si_code == SI_USER)
            kill(child, cause.si_signo);
    if (WIFSIGNALED(status))
        signals_raise(WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : CONSOLE_FAILED;
}

/* A run takes over its process: the signals, the orphans and the way it exits. */
static int run_in_child(struct drive_part *part)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1};
    sigset_t awaited, old;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&awaited, numbers[i]);
    sigprocmask(SIG_BLOCK, &awaited, &old);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0) {
        const bool bound = signals_on_parent_death(parent, SIGKILL);
        sigprocmask(SIG_SETMASK, &old, NULL);
        _exit(bound ? run_missing(part) : CONSOLE_FAILED);
    }
    struct error error;
    if (child < 0)
        error_format_errno(&error, "cannot start a process");
    const int status = child < 0 ? console_fail(&error) : await_child(child, &awaited);
    sigprocmask(SIG_SETMASK, &old, NULL);
    return status;
}

int drive_part_run(struct drive_part *part)
{
    struct error error;
    if (!name_data(part, &error)) {
        console_say("job-part %s: %s", part->id, error.text);
        return CONSOLE_FAILED;
    }
    const size_t total = part->names.count;
    size_t first = 0;
    size_t missing = count_missing(part, &first);
    if (missing < total)
        console_say("job-part %s: skipping %zu finished data-part%s of %zu", part->id,
                    total - missing, text_plural(total - missing), total);
    const int status = missing ? run_in_child(part) : 0;
    file_remove_tree(part->drive->data);
    file_make_directories(part->drive->data, 0700);
    missing = count_missing(part, &first);
    if (!missing)
        return 0;
    console_say("job-part %s: no result for %zu data-part%s of %zu, the first being %s; driving "
                "again runs only those",
                part->id, missing, text_plural(missing), total, part->data_ids.items[first]);
    return status ? status : CONSOLE_FAILED;
}

void drive_part_free(struct drive_part *part)
{
    free(part->id);
    free(part->code);
    free(part->program);
    words_free(&part->data_ids);
    words_free(&part->names);
    *part = (struct drive_part){.drive = part->drive};
}
