#include "daemon/reboot.h"

#include "base/file.h"
#include "base/hash.h"
#include "host/atomic_file.h"
#include "host/machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Cron takes a command of 998 bytes. */
enum { PATH_MAX_BYTES = 800 };

bool reboot_check_path(const char *script, struct error *error)
{
    return (!strpbrk(script, "'\"\\%$\n\r") && strlen(script) <= PATH_MAX_BYTES) ||
           fail(error,
                "cron and systemd need a path of at most %d bytes, with no quote, backslash, %%, $ "
                "or line break; choose another MUSTER_HOME than that of %s",
                PATH_MAX_BYTES, script);
}

bool reboot_write_file(const char *path, const char *text, struct error *error)
{
    char *draft = atomic_file_name(path, "new");
    const bool written = atomic_file_prepare(draft, error) &&
                         (file_create(draft, O_TRUNC, 0600, text, strlen(text)) ||
                          fail_errno(error, "cannot write %s", draft)) &&
                         atomic_file_publish(draft, path, error);
    free(draft);
    return written;
}

static bool read_command(const char *command, struct buffer *output)
{
    FILE *stream = popen(command, "re");
    if (!stream)
        return false;
    for (int byte; (byte = getc(stream)) != EOF;)
        buffer_add_byte(output, (char)byte);
    return pclose(stream) == 0;
}

/* A table that merely cannot be read must not pass for an empty one, and be overwritten. */
static bool read_crontab(struct buffer *table, struct error *error)
{
    if (read_command("crontab -l 2>/dev/null", table))
        return true;
    struct buffer why = {0};
    read_command("LC_ALL=C crontab -l 2>&1", &why);
    const char *text = buffer_text(&why);
    const bool empty = strstr(text, "no crontab for") ||
                       fail(error, "cannot read your crontab (%.*s); --systemd needs none",
                            (int)strcspn(text, "\n"), text);
    buffer_free(&why);
    return empty;
}

static bool write_crontab(const struct buffer *table, struct error *error)
{
    FILE *stream = popen("crontab -", "we");
    if (!stream)
        return fail_errno(error, "cannot run crontab");
    signal(SIGPIPE, SIG_IGN);
    const bool written = file_write_all(fileno(stream), table->data, table->size);
    return (pclose(stream) == 0 && written) || fail(error, "crontab did not take the new table");
}

/* What a script's line has. The caller frees it. */
static char *cron_mark(const char *script)
{
    return alloc_format(" '%s' --detach", script);
}

static bool find_in_cron(const char *script, bool *found, struct error *error)
{
    struct buffer table = {0};
    char *mark = cron_mark(script);
    const bool read = read_crontab(&table, error);
    *found = false;
    for (char *rest = buffer_text(&table); rest && !*found;) {
        const char *line = strsep(&rest, "\n");
        *found = line[strspn(line, " \t")] != '#' && strstr(line, mark);
    }
    free(mark);
    buffer_free(&table);
    return read;
}

static bool edit_crontab(const char *script, bool wanted, struct error *error)
{
    struct buffer old = {0};
    struct buffer table = {0};
    char *mark = cron_mark(script);
    bool edited = read_crontab(&old, error);
    for (char *rest = buffer_text(&old); rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        if (!strstr(line, mark))
            buffer_format(&table, "%s\n", line);
    }
    /* Cron may start before the home is mounted, or before the host has its address. */
    if (wanted)
        buffer_format(&table,
                      "@reboot for s in 0 5 10 20 40 80 160; do sleep $s; sh%s && break; done\n",
                      mark);
    edited = edited && write_crontab(&table, error);
    free(mark);
    buffer_free(&table);
    buffer_free(&old);
    return edited;
}

static bool add_to_cron(const char *script, struct error *error)
{
    return edit_crontab(script, true, error);
}

static bool remove_from_cron(const char *script, struct error *error)
{
    return edit_crontab(script, false, error);
}

const struct reboot_service reboot_cron = {"cron", add_to_cron, remove_from_cron, find_in_cron};

/* Homes, and hosts that share one, each have their own unit. */
static char *unit_path(const char *script, struct error *error)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    const bool chosen = config && *config;
    const char *base = chosen ? config : getenv("HOME");
    if (!base) {
        error_format(error, "neither XDG_CONFIG_HOME nor HOME is set");
        return NULL;
    }
    return alloc_format("%s%s/systemd/user/muster-%016" PRIx64 ".service", base,
                        chosen ? "" : "/.config", hash_add(HASH_START, script, strlen(script)));
}

static bool run(const char *command, const char *argument, struct error *error)
{
    char *line = alloc_format("%s %s", command, argument);
    const bool succeeded = system(line) == 0 || fail(error, "`%s` failed", line);
    free(line);
    return succeeded;
}

static bool add_to_systemd(const char *script, struct error *error)
{
    char *path = unit_path(script, error);
    if (!path)
        return false;
    char *host = machine_name();
    /* With KillMode=mixed the node alone gets TERM, so its tasks go elsewhere and do not fail. */
    char *unit =
        alloc_format("[Unit]\nDescription=Muster node\nConditionHost=%s\n\n"
                     "[Service]\nExecStart=/bin/sh '%s'\nKillMode=mixed\nOOMPolicy=continue\n"
                     "Delegate=memory\n"
                     "Restart=on-failure\nRestartSec=30\n\n"
                     "[Install]\nWantedBy=default.target\n",
                     host, script);
    /* Without lingering, a user's units start only at login. */
    const bool added = run("loginctl", "enable-linger", error) &&
                       reboot_write_file(path, unit, error) &&
                       run("systemctl --user --quiet enable", basename(path), error);
    if (!added)
        unlink(path);
    free(unit);
    free(host);
    free(path);
    return added;
}

static bool remove_from_systemd(const char *script, struct error *error)
{
    char *path = unit_path(script, error);
    const bool removed =
        path && (access(path, F_OK) != 0 ||
                 (run("systemctl --user --quiet disable", basename(path), error) &&
                  (unlink(path) == 0 || fail_errno(error, "cannot remove %s", path))));
    free(path);
    return removed;
}

static bool find_in_systemd(const char *script, bool *found, struct error *error)
{
    char *path = unit_path(script, error);
    if (!path)
        return false;
    *found = access(path, F_OK) == 0 &&
             run("systemctl --user --quiet is-enabled", basename(path), &(struct error){0});
    free(path);
    return true;
}

const struct reboot_service reboot_systemd = {"systemd", add_to_systemd, remove_from_systemd,
                                              find_in_systemd};
