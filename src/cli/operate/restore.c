/* `muster restore` makes this home's pool from a backup. It unpacks and checks all of it beside its
 * place, and then renames it, so a failure changes nothing. */
#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/home.h"
#include "host/kernel/file_system.h"
#include "ledger/browse/browse.h"
#include "ledger/ledger.h"
#include "link/credentials.h"
#include "link/uplink.h"
#include "node/backup/backup_format.h"
#include "node/backup/backup_reader.h"
#include "spec/options/flags.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster restore FILE [--check]",
    .description =
        "Makes this home the coordinator's of the pool in FILE, which is from `muster backup`, or "
        "with - in standard input. The home must have no pool. `muster serve` then starts it. If "
        "its address is new, each worker and user needs `muster redirect`, and no token.",
    .epilogue = "Example: muster restore pool.backup && muster serve --listen 0.0.0.0:7070"};

enum { OPTIONS_MAX_BYTES = 4 << 20 };

struct restoration {
    FILE *input;
    const char *name;
    char *pool;
    char *draft;
    int lock; /* of the draft, once it is ours */
    uint64_t blobs;
    uint64_t jobs;
};

static bool check_empty(const char *pool, struct error *error)
{
    DIR *directory = opendir(pool);
    if (!directory)
        return errno == ENOENT || fail_errno(error, "cannot use %s", pool);
    size_t entries = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        entries += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(directory);
    return !entries || fail(error,
                            "this home has a pool already; choose another MUSTER_HOME, or stop the "
                            "pool with `muster down` and move %s aside",
                            pool);
}

/* What an interrupted restore has left is replaced. */
static bool make_draft(struct restoration *restoration, struct error *error)
{
    const char *draft = restoration->draft;
    char *home = file_parent(draft);
    file_remove_unless_locked(draft);
    const bool made = file_make_directories(home, 0700) && mkdir(draft, 0700) == 0;
    free(home);
    if (!made && errno == EEXIST)
        return fail(error, "another restore is writing %s", draft);
    restoration->lock = made ? file_open_lock(draft) : -1;
    return (restoration->lock >= 0 && flock(restoration->lock, LOCK_EX | LOCK_NB) == 0) ||
           fail_errno(error, "cannot create %s", draft);
}

/* A coordinator in this home would hide the pool that its commands go to. */
static bool check_authority(const struct restoration *restoration, struct error *error)
{
    struct credentials authority;
    if (!credentials_load(&authority, restoration->draft, BACKUP_AUTHORITY, error))
        return fail(error, "%s is damaged: its authority cannot be read", restoration->name);
    struct link_peer pool;
    certificate_subject(authority.certificate, &pool);
    credentials_free(&authority);
    bool local;
    char *login = home_find_pool(&local);
    struct uplink_identity identity;
    const bool foreign =
        login && !local && uplink_identify(login, &identity, error) && identity.pool != pool.id;
    free(login);
    return !foreign || fail(error,
                            "%s is of another pool than the one at %s, to which this home belongs; "
                            "choose another MUSTER_HOME",
                            restoration->name, identity.self.address);
}

static bool check_ledger(struct restoration *restoration, struct error *error)
{
    char *path = alloc_format("%s/" BACKUP_LEDGER, restoration->draft);
    struct stat status;
    struct ledger *ledger =
        (stat(path, &status) == 0 && status.st_size) || fail(error, "its ledger is empty")
            ? ledger_open(path, LEDGER_OWN, error)
            : NULL;
    restoration->jobs = ledger ? browse_count_jobs(&ledger->sql) : 0;
    const bool sound = ledger && sql_check(&ledger->sql, error);
    ledger_close(ledger);
    free(path);
    return sound || fail_wrap(error, "%s cannot be restored: %s", restoration->name, error->text);
}

static bool publish(const struct restoration *restoration, struct error *error)
{
    char *home = file_parent(restoration->pool);
    int fd = open(restoration->draft, O_RDONLY | O_CLOEXEC);
    /* One sync, since there may be a million files. */
    const bool published =
        (fd >= 0 && file_system_sync(fd) && rename(restoration->draft, restoration->pool) == 0 &&
         file_sync(home)) ||
        fail_errno(error, "cannot create %s", restoration->pool);
    file_close(&fd);
    free(home);
    return published;
}

/* Appends the directories above the path that do not exist, the innermost first. */
static void list_missing_parents(const char *path, struct words *missing)
{
    char *parent = file_parent(path);
    for (; access(parent, F_OK) != 0 && errno == ENOENT && !words_contain(missing, parent);
         parent = file_parent(parent))
        words_adopt(missing, parent);
    free(parent);
}

static bool restore(struct restoration *restoration, struct error *error)
{
    restoration->pool = home_path(HOME_POOL, "", error);
    if (!restoration->pool || !check_empty(restoration->pool, error))
        return false;
    /* An empty pool/ may be a link to another disk. */
    char *real = realpath(restoration->pool, NULL);
    if (real) {
        free(restoration->pool);
        restoration->pool = real;
    }
    restoration->draft = alloc_format("%s.restoring", restoration->pool);
    struct words missing = {0};
    list_missing_parents(restoration->pool, &missing);
    const bool restored = make_draft(restoration, error) &&
                          backup_reader_unpack(restoration->input, restoration->name,
                                               restoration->draft, &restoration->blobs, error) &&
                          check_authority(restoration, error) && check_ledger(restoration, error) &&
                          publish(restoration, error);
    if (!restored && restoration->lock >= 0)
        file_remove_tree(restoration->draft);
    for (size_t i = 0; !restored && i < missing.count; i++)
        rmdir(missing.items[i]);
    words_free(&missing);
    return restored;
}

static void report(const struct restoration *restoration)
{
    console_say("restored %" PRIu64 " job%s and %" PRIu64 " stored file%s to %s", restoration->jobs,
                text_plural(restoration->jobs), restoration->blobs, text_plural(restoration->blobs),
                restoration->pool);
    char *path = alloc_format("%s/options", restoration->pool);
    struct buffer options = {0};
    file_read_all(path, OPTIONS_MAX_BYTES, &options);
    for (char *end = buffer_text(&options); (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    console_say("`muster serve` starts the pool%s%s", options.size ? " with " : "", options.data);
    if (strstr(options.data, "--listen="))
        console_say("at a new address, give it %s anew, and then run `muster redirect HOST:PORT` "
                    "in the home of each worker and user",
                    strstr(options.data, "--advertise=") ? "--listen and --advertise" : "--listen");
    buffer_free(&options);
    free(path);
}

int command_restore(size_t count, char *const *argv)
{
    bool check = false;
    struct flags flags = {
        "restore", .help = &help, .min_operands = 1, .max_operands = 1,
        .list = (const struct flag[]){
            {"--check", NULL, "only check that FILE is whole, and write nothing", .given = &check},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    signal(SIGXFSZ, SIG_IGN);
    const bool piped = strcmp(flags.operands[0], "-") == 0;
    struct restoration restoration = {.input = piped ? stdin : fopen(flags.operands[0], "re"),
                                      .name = piped ? "standard input" : flags.operands[0],
                                      .lock = -1};
    struct error error;
    const bool done =
        (restoration.input || fail_errno(&error, "cannot read %s", restoration.name)) &&
        (check ? backup_reader_unpack(restoration.input, restoration.name, NULL, &restoration.blobs,
                                      &error)
               : restore(&restoration, &error));
    if (done && check)
        console_say("%s is whole", restoration.name);
    else if (done)
        report(&restoration);
    if (restoration.input)
        fclose(restoration.input);
    file_close(&restoration.lock);
    free(restoration.draft);
    free(restoration.pool);
    return done ? 0 : console_fail(&error);
}
