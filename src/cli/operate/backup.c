/* `muster backup` writes a pool to one file. A running coordinator sends it over the link, and a
 * stopped one's is made here, from its directory. */
#include "base/console.h"
#include "base/file.h"
#include "cli/command.h"
#include "client/home.h"
#include "client/pool/session.h"
#include "host/atomic_file.h"
#include "ledger/ledger.h"
#include "node/backup/backup_format.h"
#include "node/backup/backup_writer.h"
#include "spec/options/flags.h"
#include "view/task_row.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster backup FILE",
    .description =
        "Writes the pool's jobs, results, stored files, members and authority to FILE, or with - "
        "to standard output, while the pool goes on. Any admin's login can do it. In the "
        "coordinator's home it also works while the pool is stopped. Whoever can read the file "
        "can take over the pool, so only you can.",
    .epilogue = "Example: muster backup \"pool-$(date +%F).backup\""};

struct destination {
    const char *name;
    char *path; /* to which the draft is renamed; NULL for a stream */
    int fd;
    uint64_t bytes;
    uint64_t spoilt;
    ProtobufCBinaryData part; /* the next to be written */
    struct session *session;
};

/* Static, for the signal handler. */
static char *volatile draft;

static void on_signal(int number)
{
    unlink(draft); /* NOLINT: it is safe in a handler */
    raise(number);
}

static void remove_draft_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], SIG_IGN) != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND},
                      NULL);
}

/* An earlier file of that name stays until the new one is whole. */
static bool open_destination(struct destination *to, struct error *error)
{
    struct stat status;
    if (strcmp(to->name, "-") == 0) {
        to->name = "standard output";
        to->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (stat(to->name, &status) == 0 && !S_ISREG(status.st_mode)) {
        to->fd = open(to->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        char *real = realpath(to->name, NULL);
        to->path = real ? real : alloc_string(to->name);
        char *pattern = atomic_file_name(to->path, "XXXXXX");
        to->fd = mkostemps(pattern, (int)strlen(strchr(basename(pattern) + 1, '.')), O_CLOEXEC);
        draft = pattern;
        remove_draft_on_signals();
    }
    if (to->fd < 0)
        return fail_errno(error, "cannot write %s", to->name);
    return !isatty(to->fd) || fail(error, "%s is a terminal; name a file, or use a pipe", to->name);
}

static bool write_part(void *context, struct error *error)
{
    struct destination *to = context;
    to->bytes += to->part.len;
    return file_write_all(to->fd, to->part.data, to->part.len) ||
           fail_errno(error, "cannot write %s", to->name);
}

static bool take_page(void *context, const Wire__Response *page, struct error *error)
{
    struct destination *to = context;
    to->part = page->backup;
    to->spoilt = page->spoilt_files;
    return session_try(to->session, write_part, to, error);
}

static bool ask_coordinator(struct destination *to, struct error *error)
{
    struct session session;
    to->session = &session;
    const bool written = session_open_deaf(&session, error) &&
                         session_browse(&session, session_request(WIRE__REQUEST__KIND__BACKUP, 0),
                                        take_page, to, error);
    session_close(&session);
    to->session = NULL;
    return written;
}

static bool read_stopped_pool(struct destination *to, const char *directory, struct error *error)
{
    char *path = alloc_format("%s/" BACKUP_LEDGER, directory);
    struct ledger *ledger = ledger_open(path, LEDGER_READ, error);
    struct backup_writer *writer =
        ledger ? backup_writer_open(directory, &ledger->sql, error) : NULL;
    ledger_close(ledger);
    free(path);
    struct buffer part = {0};
    bool written = writer;
    for (; written && !backup_writer_is_done(writer); buffer_clear(&part)) {
        written = backup_writer_next(writer, &part, error);
        to->part = (ProtobufCBinaryData){part.size, (uint8_t *)part.data};
        to->spoilt = backup_writer_spoilt(writer);
        written = written && write_part(to, error);
    }
    buffer_free(&part);
    backup_writer_close(writer);
    return written;
}

static bool write_backup(struct destination *to, struct error *error)
{
    bool local;
    char *gate = home_find_pool(&local);
    char *stopped = gate && local && !home_find_daemon(HOME_POOL) ? file_parent(gate) : NULL;
    const bool written =
        stopped ? read_stopped_pool(to, stopped, error) : ask_coordinator(to, error);
    free(stopped);
    free(gate);
    return written;
}

static int report(const struct destination *to)
{
    if (to->path)
        console_say("wrote %s to %s", task_row_size(to->bytes).text, to->name);
    if (to->spoilt)
        console_say("%" PRIu64 " stored file%s missing or damaged at the coordinator, and so in "
                    "this backup; the rest can be restored, but keep an earlier backup too",
                    to->spoilt, to->spoilt == 1 ? " is" : "s are");
    return to->spoilt ? EXIT_FAILURE : 0;
}

int command_backup(size_t count, char *const *argv)
{
    struct flags flags = {"backup", .help = &help, .min_operands = 1, .max_operands = 1};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct destination to = {.name = flags.operands[0]};
    struct error error;
    bool written = open_destination(&to, &error) && write_backup(&to, &error);
    if (to.fd >= 0 && close(to.fd) != 0 && written)
        written = fail_errno(&error, "cannot write %s", to.name);
    written = written && (!to.path || atomic_file_publish(draft, to.path, &error));
    if (!written && to.path && to.fd >= 0)
        unlink(draft);
    const int status = written ? report(&to) : console_fail(&error);
    free(to.path);
    return status;
}
