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

static const char *const role_names[] = {
    [CREW_WORKER] = "worker", [CREW_COORDINATOR] = "coordinator", [CREW_RETIRED] = "retired"};

struct visit {
    struct crew *crew;
    const struct login *login;
    crew_done *done;
    void *context;
};

static size_t find(const struct crew *crew, const struct login *login)
{
    size_t i = 0;
    while (i < crew->recorded.count && !login_equal(login, &crew->recorded.items[i]))
        i++;
    return i;
}

static bool add(struct crew *crew, const char *program, const char *name, enum crew_role role,
                struct error *error)
{
    if (!logins_add(&crew->recorded, name, program, error))
        return false;
    crew->roles = alloc_resize(crew->roles, crew->recorded.count, sizeof role);
    crew->roles[crew->recorded.count - 1] = role;
    return true;
}

static enum crew_role role_named(const char *name)
{
    return strcmp(name, role_names[CREW_COORDINATOR]) == 0 ? CREW_COORDINATOR
           : strcmp(name, role_names[CREW_RETIRED]) == 0   ? CREW_RETIRED
                                                           : CREW_WORKER;
}

static bool parse(struct crew *crew, const char *text, struct error *error)
{
    struct words words = {0};
    bool valid = quote_split(text, &words, error) &&
                 (words.count % RECORD_WORDS == 0 || fail(error, "a line is incomplete"));
    for (size_t i = 0; valid && i < words.count; i += RECORD_WORDS)
        valid =
            add(crew, words.items[i + 1], words.items[i + 2], role_named(words.items[i]), error);
    words_free(&words);
    return valid;
}

static bool load(struct crew *crew, struct error *error)
{
    char *path = alloc_format("%s/" RECORD, crew->directory);
    struct buffer text = {0};
    struct error why;
    const bool loaded =
        file_read_all(path, RECORD_MAX_BYTES, &text)
            ? parse(crew, buffer_text(&text), &why) || fail(error, "%s: %s", path, why.text)
            : errno == ENOENT || fail_errno(error, "cannot read %s", path);
    buffer_free(&text);
    free(path);
    return loaded;
}

static bool save(const struct crew *crew, struct error *error)
{
    struct buffer text = {0};
    for (size_t i = 0; i < crew->recorded.count; i++) {
        const struct login *login = &crew->recorded.items[i];
        if (crew->roles[i] == CREW_UNKNOWN)
            continue;
        buffer_format(&text, "%s ", role_names[crew->roles[i]]);
        quote_word(&text, login->program ? login->program : "");
        buffer_add_byte(&text, ' ');
        quote_word(&text, login->name);
        buffer_add_byte(&text, '\n');
    }
    const bool saved = vault_write(crew->directory, RECORD, &text, error);
    buffer_free(&text);
    return saved;
}

bool crew_open(struct crew *crew, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    crew->directory = home_make(HOME_UP, error);
    if (!crew->directory)
        return false;
    crew->lock = vault_lock(crew->directory, true, error);
    if (crew->lock < 0 || !load(crew, error))
        return false;
    crew->loop_open = loop_init(&crew->loop, error);
    if (crew->loop_open)
        crew->convoy = convoy_open(&crew->loop, error);
    return crew->convoy;
}

enum crew_role crew_role_of(const struct crew *crew, const struct login *login)
{
    const size_t index = find(crew, login);
    return index < crew->recorded.count ? crew->roles[index] : CREW_UNKNOWN;
}

void crew_record(struct crew *crew, const struct login *login, enum crew_role role)
{
    if (crew_role_of(crew, login) == role)
        return;
    for (size_t i = 0; role == CREW_RETIRED && i < crew->recorded.count; i++)
        if (crew->roles[i] == CREW_RETIRED)
            crew->roles[i] = CREW_UNKNOWN;
    const size_t index = find(crew, login);
    const bool known = index < crew->recorded.count;
    if (known)
        crew->roles[index] = role;
    struct error error;
    if ((!known && !add(crew, login->program, login->name, role, &error)) || !save(crew, &error)) {
        console_say("cannot record %s: %s", login->name, error.text);
        crew->failures++;
    }
}

static void on_ended(void *user, const struct call_end *end)
{
    const struct visit *visit = user;
    if (end->status == 0) {
        visit->done(visit->context, visit->login, end->output);
    } else {
        console_say("%s: %s", visit->login->name, end->words);
        visit->crew->failures++;
    }
}

void crew_visit(struct crew *crew, const struct login *login, const char *command, crew_done *done,
                void *context)
{
    static const struct call_hooks hooks = {.ended = on_ended};
    struct visit *visit = alloc_zeroed(1, sizeof *visit);
    *visit = (struct visit){crew, login, done, context};
    deque_push_back(&crew->visits, visit);
    convoy_add(crew->convoy, login, command, &hooks, visit);
}

void crew_wait(struct crew *crew)
{
    uv_run(&crew->loop, UV_RUN_DEFAULT);
}

void crew_close(struct crew *crew)
{
    if (crew->convoy)
        convoy_close(crew->convoy);
    if (crew->loop_open) {
        crew_wait(crew);
        uv_loop_close(&crew->loop);
    }
    convoy_free(crew->convoy);
    deque_free(&crew->visits, free);
    logins_free(&crew->recorded);
    free(crew->roles);
    if (crew->directory && crew->lock >= 0)
        close(crew->lock);
    free(crew->directory);
}
