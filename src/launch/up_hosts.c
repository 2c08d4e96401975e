#include "launch/up_hosts.h"

#include "base/console.h"
#include "base/file.h"
#include "client/home.h"
#include "input/template/quote.h"
#include "link/socket_dir.h"
#include "loop/loop.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A line for each host, of three shell words: its role, its ssh command and its name. */
#define RECORD "hosts"
enum { RECORD_WORDS = 3, RECORD_MAX_BYTES = 64 << 20 };

static const char *const role_names[] = {[UP_HOSTS_WORKER] = "worker",
                                         [UP_HOSTS_COORDINATOR] = "coordinator",
                                         [UP_HOSTS_RETIRED] = "retired",
                                         [UP_HOSTS_REPLICA] = "replica",
                                         [UP_HOSTS_RETIRED_REPLICA] = "retired-replica"};

struct remote_call {
    struct up_hosts *up_hosts;
    const struct login *login;
    up_hosts_done *done;
    void *context;
};

static size_t find(const struct up_hosts *up_hosts, const struct login *login)
{
    size_t i = 0;
    while (i < up_hosts->recorded.count && !login_equal(login, &up_hosts->recorded.items[i]))
        i++;
    return i;
}

static bool add(struct up_hosts *up_hosts, const char *program, const char *name,
                enum up_hosts_role role, struct error *error)
{
    if (!logins_add(&up_hosts->recorded, name, program, error))
        return false;
    up_hosts->roles = alloc_resize(up_hosts->roles, up_hosts->recorded.count, sizeof role);
    up_hosts->roles[up_hosts->recorded.count - 1] = role;
    return true;
}

static enum up_hosts_role role_named(const char *name)
{
    for (enum up_hosts_role role = UP_HOSTS_COORDINATOR; role < COUNT_OF(role_names); role++)
        if (strcmp(name, role_names[role]) == 0)
            return role;
    return UP_HOSTS_WORKER;
}

static bool parse(struct up_hosts *up_hosts, const char *text, struct error *error)
{
    struct words words = {0};
    bool valid = quote_split(text, &words, error) &&
                 (words.count % RECORD_WORDS == 0 || fail(error, "a line is incomplete"));
    for (size_t i = 0; valid && i < words.count; i += RECORD_WORDS)
        valid = add(up_hosts, words.items[i + 1], words.items[i + 2], role_named(words.items[i]),
                    error);
    words_free(&words);
    return valid;
}

static bool load(struct up_hosts *up_hosts, struct error *error)
{
    char *path = alloc_format("%s/" RECORD, up_hosts->directory);
    struct buffer text = {0};
    struct error why;
    const bool loaded =
        file_read_all(path, RECORD_MAX_BYTES, &text)
            ? parse(up_hosts, buffer_text(&text), &why) || fail(error, "%s: %s", path, why.text)
            : errno == ENOENT || fail_errno(error, "cannot read %s", path);
    buffer_free(&text);
    free(path);
    return loaded;
}

static bool save(const struct up_hosts *up_hosts, struct error *error)
{
    struct buffer text = {0};
    for (size_t i = 0; i < up_hosts->recorded.count; i++) {
        const struct login *login = &up_hosts->recorded.items[i];
        if (up_hosts->roles[i] == UP_HOSTS_UNKNOWN)
            continue;
        buffer_format(&text, "%s ", role_names[up_hosts->roles[i]]);
        quote_word(&text, login->program ? login->program : "");
        buffer_add_byte(&text, ' ');
        quote_word(&text, login->name);
        buffer_add_byte(&text, '\n');
    }
    const bool saved = socket_dir_write(up_hosts->directory, RECORD, &text, error);
    buffer_free(&text);
    return saved;
}

bool up_hosts_open(struct up_hosts *up_hosts, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    up_hosts->directory = home_make(HOME_UP, error);
    if (!up_hosts->directory)
        return false;
    up_hosts->lock = socket_dir_lock(up_hosts->directory, true, error);
    if (up_hosts->lock < 0 || !load(up_hosts, error))
        return false;
    up_hosts->loop_open = loop_init(&up_hosts->loop, error);
    if (up_hosts->loop_open)
        up_hosts->ssh_fanout = ssh_fanout_open(&up_hosts->loop, error);
    return up_hosts->ssh_fanout;
}

enum up_hosts_role up_hosts_role_of(const struct up_hosts *up_hosts, const struct login *login)
{
    const size_t index = find(up_hosts, login);
    return index < up_hosts->recorded.count ? up_hosts->roles[index] : UP_HOSTS_UNKNOWN;
}

void up_hosts_record(struct up_hosts *up_hosts, const struct login *login, enum up_hosts_role role)
{
    if (up_hosts_role_of(up_hosts, login) == role)
        return;
    for (size_t i = 0; role == UP_HOSTS_RETIRED && i < up_hosts->recorded.count; i++)
        if (up_hosts->roles[i] == UP_HOSTS_RETIRED)
            up_hosts->roles[i] = UP_HOSTS_UNKNOWN;
    const size_t index = find(up_hosts, login);
    const bool known = index < up_hosts->recorded.count;
    if (known)
        up_hosts->roles[index] = role;
    struct error error;
    if ((!known && !add(up_hosts, login->program, login->name, role, &error)) ||
        !save(up_hosts, &error)) {
        console_say("cannot record %s: %s", login->name, error.text);
        up_hosts->failures++;
    }
}

static void on_ended(void *user, const struct call_end *end)
{
    const struct remote_call *remote_call = user;
    if (end->status == 0) {
        remote_call->done(remote_call->context, remote_call->login, end->output);
    } else {
        console_say("%s: %s", remote_call->login->name, end->words);
        remote_call->up_hosts->failures++;
    }
}

void up_hosts_run(struct up_hosts *up_hosts, const struct login *login, const char *command,
                  up_hosts_done *done, void *context)
{
    static const struct call_hooks hooks = {.ended = on_ended};
    struct remote_call *remote_call = alloc_zeroed(1, sizeof *remote_call);
    *remote_call = (struct remote_call){up_hosts, login, done, context};
    deque_push_back(&up_hosts->remote_calls, remote_call);
    ssh_fanout_add(up_hosts->ssh_fanout, login, command, &hooks, remote_call);
}

void up_hosts_wait(struct up_hosts *up_hosts)
{
    uv_run(&up_hosts->loop, UV_RUN_DEFAULT);
}

void up_hosts_close(struct up_hosts *up_hosts)
{
    if (up_hosts->ssh_fanout)
        ssh_fanout_close(up_hosts->ssh_fanout);
    if (up_hosts->loop_open) {
        up_hosts_wait(up_hosts);
        uv_loop_close(&up_hosts->loop);
    }
    ssh_fanout_free(up_hosts->ssh_fanout);
    deque_free(&up_hosts->remote_calls, free);
    logins_free(&up_hosts->recorded);
    free(up_hosts->roles);
    if (up_hosts->directory && up_hosts->lock >= 0)
        close(up_hosts->lock);
    free(up_hosts->directory);
}
