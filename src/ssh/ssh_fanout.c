#include "ssh/ssh_fanout.h"

#include "base/deque.h"
#include "base/hash.h"
#include "host/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    /* By default sshd starts to drop connections when 10 have yet to log in. */
    MAX_DIALLING = 8,
    /* After this a silent host no longer keeps others waiting. */
    DIALLING_COUNTS_MS = 2000,
    MAX_REFUSALS = 10, /* in a row, with no other call getting through meanwhile */
    MAX_DROPS = 2,
    FIRST_DELAY_MS = 100,
    MAX_DELAY_MS = 2000,
    EXIT_WAIT_MS = 3000,
    SSH_FAILED = 255,
};

enum connection_state {
    CONNECTION_WAITING,
    CONNECTION_DIALLING,
    CONNECTION_CONNECTED,
    CONNECTION_OVER
};

enum refusal { REFUSAL_FINAL, REFUSAL_BUSY, REFUSAL_DROPPED };

struct connection {
    struct ssh_fanout *fanout;
    const struct login *login;
    char *command;
    const struct call_hooks *hooks;
    void *user;
    enum connection_state state;
    uint64_t due_ms; /* when it may dial, or stops counting as dialling */
    unsigned refusals;
    unsigned drops;
    size_t answers_seen; /* the fanout's count, at its last refusal */
    struct ssh_call *call;
    struct ssh_child abandoned; /* its pid is 0 unless it was */
};

struct ssh_fanout {
    struct bootstrap bootstrap;
    uv_timer_t timer;
    struct deque connections;
    size_t answers;
    uint64_t next_dial_ms;
};

static void on_timer(uv_timer_t *timer);

static void look_again(struct ssh_fanout *fanout)
{
    uv_timer_start(&fanout->timer, on_timer, 0, 0);
}

static void on_answered(void *user)
{
    struct connection *connection = user;
    connection->state = CONNECTION_CONNECTED;
    connection->fanout->answers++;
    look_again(connection->fanout);
}

static void on_ready(void *user, int read_fd, int write_fd)
{
    const struct connection *connection = user;
    connection->hooks->ready(connection->user, read_fd, write_fd);
}

static bool mentions_any(const char *text, const char *const *signs)
{
    while (*signs && !strstr(text, *signs))
        signs++;
    return *signs;
}

/* A busy sshd drops a connection before it has greeted. A later drop may be the account's refusal,
 * which like a wrong password gets users banned if it is repeated. */
static enum refusal judge_refusal(const struct call_end *end)
{
    static const char *const busy[] = {"exchange_identification", "banner exchange", "MaxStartups",
                                       "Session open refused", NULL};
    static const char *const dropped[] = {"Connection reset", "Connection closed by", NULL};
    if (end->answered || end->status != SSH_FAILED || strstr(end->words, "Permission denied"))
        return REFUSAL_FINAL;
    return mentions_any(end->words, busy)      ? REFUSAL_BUSY
           : mentions_any(end->words, dropped) ? REFUSAL_DROPPED
                                               : REFUSAL_FINAL;
}

static void on_ended(void *user, const struct call_end *end)
{
    struct connection *connection = user;
    struct ssh_fanout *fanout = connection->fanout;
    connection->call = NULL;
    look_again(fanout);
    if (connection->answers_seen != fanout->answers)
        connection->refusals = MIN(connection->refusals, MAX_REFUSALS / 2);
    connection->answers_seen = fanout->answers;
    const enum refusal refusal = judge_refusal(end);
    if ((refusal == REFUSAL_BUSY && connection->refusals < MAX_REFUSALS) ||
        (refusal == REFUSAL_DROPPED && ++connection->drops < MAX_DROPS)) {
        const uint32_t delay_ms =
            MIN((uint32_t)FIRST_DELAY_MS << connection->refusals, MAX_DELAY_MS);
        connection->refusals++;
        connection->state = CONNECTION_WAITING;
        connection->due_ms =
            uv_now(fanout->timer.loop) + delay_ms / 2 + hash_mix(uv_hrtime()) % delay_ms;
        return;
    }
    connection->state = CONNECTION_OVER;
    char *words =
        alloc_format("%s%s", end->words,
                     refusal != REFUSAL_DROPPED
                         ? ""
                         : "; the host may refuse this account, as PAM does outside a Slurm job");
    struct call_end explained = *end;
    explained.words = words;
    connection->hooks->ended(connection->user, &explained);
    free(words);
}

static void dial(struct connection *connection)
{
    struct ssh_fanout *fanout = connection->fanout;
    const struct call_hooks hooks = {on_answered, connection->hooks->ready ? on_ready : NULL,
                                     on_ended};
    struct error error;
    connection->state = CONNECTION_DIALLING;
    connection->due_ms = uv_now(fanout->timer.loop) + DIALLING_COUNTS_MS;
    connection->call = call_start(fanout->timer.loop, connection->login, &fanout->bootstrap,
                                  connection->command, &hooks, connection, &error);
    if (!connection->call)
        on_ended(connection,
                 &(struct call_end){.status = EXIT_FAILURE, .words = error.text, .output = ""});
}

static void on_timer(uv_timer_t *timer)
{
    struct ssh_fanout *fanout = timer->data;
    const uint64_t now_ms = uv_now(timer->loop);
    size_t dialling = 0;
    for (size_t i = 0; i < fanout->connections.count; i++) {
        const struct connection *connection = deque_at(&fanout->connections, i);
        dialling += connection->state == CONNECTION_DIALLING && connection->due_ms > now_ms;
    }
    uint64_t next_ms = UINT64_MAX;
    for (size_t i = 0; i < fanout->connections.count; i++) {
        struct connection *connection = deque_at(&fanout->connections, i);
        if (connection->state == CONNECTION_WAITING)
            connection->due_ms = MAX(connection->due_ms, fanout->next_dial_ms);
        if (connection->state == CONNECTION_WAITING && connection->due_ms <= now_ms &&
            dialling < MAX_DIALLING) {
            fanout->next_dial_ms = now_ms + connection->login->delay_ms;
            dial(connection);
            dialling++;
        }
        if (connection->state <= CONNECTION_DIALLING && connection->due_ms > now_ms)
            next_ms = MIN(next_ms, connection->due_ms);
    }
    if (next_ms != UINT64_MAX && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_timer, next_ms - now_ms, 0);
}

struct ssh_fanout *ssh_fanout_open(uv_loop_t *loop, struct error *error)
{
    struct ssh_fanout *fanout = alloc_zeroed(1, sizeof *fanout);
    if (!bootstrap_open(&fanout->bootstrap, error)) {
        ssh_fanout_free(fanout);
        return NULL;
    }
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    uv_timer_init(loop, &fanout->timer);
    fanout->timer.data = fanout;
    return fanout;
}

struct connection *ssh_fanout_add(struct ssh_fanout *fanout, const struct login *login,
                                  const char *command, const struct call_hooks *hooks, void *user)
{
    struct connection *connection = alloc_zeroed(1, sizeof *connection);
    *connection = (struct connection){.fanout = fanout,
                                      .login = login,
                                      .command = alloc_string(command),
                                      .hooks = hooks,
                                      .user = user};
    deque_push_back(&fanout->connections, connection);
    look_again(fanout);
    return connection;
}

void ssh_fanout_hang_up(struct connection *connection, const char *why)
{
    if (connection->call)
        call_hang_up(connection->call, why);
}

void ssh_fanout_close(struct ssh_fanout *fanout)
{
    for (size_t i = 0; i < fanout->connections.count; i++) {
        struct connection *connection = deque_at(&fanout->connections, i);
        if (connection->call)
            connection->abandoned = call_abandon(connection->call);
        connection->call = NULL;
    }
    uv_close((uv_handle_t *)&fanout->timer, NULL);
}

void ssh_fanout_free(struct ssh_fanout *fanout)
{
    if (!fanout)
        return;
    const uint64_t deadline_ms = clock_steady_ms() + EXIT_WAIT_MS;
    for (size_t i = 0; i < fanout->connections.count; i++) {
        struct connection *connection = deque_at(&fanout->connections, i);
        if (connection->abandoned.pid)
            ssh_child_reap(&connection->abandoned, deadline_ms);
        free(connection->command);
    }
    deque_free(&fanout->connections, free);
    bootstrap_free(&fanout->bootstrap);
    free(fanout);
}
