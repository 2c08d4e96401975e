#include "ssh/ssh_fanout.h"

#include "base/deque.h"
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
    FAREWELL_MS = 3000,
    SSH_FAILED = 255,
};

enum errand_state { ERRAND_WAITING, ERRAND_DIALLING, ERRAND_CONNECTED, ERRAND_OVER };

enum refusal { REFUSAL_FINAL, REFUSAL_BUSY, REFUSAL_DROPPED };

struct errand {
    struct convoy *convoy;
    const struct login *login;
    char *command;
    const struct call_hooks *hooks;
    void *user;
    enum errand_state state;
    uint64_t due_ms; /* when it may dial, or stops counting as dialling */
    unsigned refusals;
    unsigned drops;
    size_t answers_seen; /* the convoy's, at its last refusal */
    struct call *call;
    struct child abandoned; /* its pid is 0 unless it was */
};

struct convoy {
    struct parcel parcel;
    uv_timer_t timer;
    struct deque errands;
    size_t answers;
};

static void on_timer(uv_timer_t *timer);

static void look_again(struct convoy *convoy)
{
    uv_timer_start(&convoy->timer, on_timer, 0, 0);
}

static void on_answered(void *user)
{
    struct errand *errand = user;
    errand->state = ERRAND_CONNECTED;
    errand->convoy->answers++;
    look_again(errand->convoy);
}

static void on_ready(void *user, int read_fd, int write_fd)
{
    const struct errand *errand = user;
    errand->hooks->ready(errand->user, read_fd, write_fd);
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
    struct errand *errand = user;
    struct convoy *convoy = errand->convoy;
    errand->call = NULL;
    look_again(convoy);
    if (errand->answers_seen != convoy->answers)
        errand->refusals = MIN(errand->refusals, MAX_REFUSALS / 2);
    errand->answers_seen = convoy->answers;
    const enum refusal refusal = judge_refusal(end);
    if ((refusal == REFUSAL_BUSY && errand->refusals < MAX_REFUSALS) ||
        (refusal == REFUSAL_DROPPED && ++errand->drops < MAX_DROPS)) {
        const uint32_t delay_ms = MIN((uint32_t)FIRST_DELAY_MS << errand->refusals, MAX_DELAY_MS);
        errand->refusals++;
        errand->state = ERRAND_WAITING;
        errand->due_ms = uv_now(convoy->timer.loop) + delay_ms / 2 + arc4random_uniform(delay_ms);
        return;
    }
    errand->state = ERRAND_OVER;
    char *words =
        alloc_format("%s%s", end->words,
                     refusal != REFUSAL_DROPPED
                         ? ""
                         : "; the host may refuse this account, as PAM does outside a Slurm job");
    struct call_end explained = *end;
    explained.words = words;
    errand->hooks->ended(errand->user, &explained);
    free(words);
}

static void dial(struct errand *errand)
{
    struct convoy *convoy = errand->convoy;
    const struct call_hooks hooks = {on_answered, errand->hooks->ready ? on_ready : NULL, on_ended};
    struct error error;
    errand->state = ERRAND_DIALLING;
    errand->due_ms = uv_now(convoy->timer.loop) + DIALLING_COUNTS_MS;
    errand->call = call_start(convoy->timer.loop, errand->login, &convoy->parcel, errand->command,
                              &hooks, errand, &error);
    if (!errand->call)
        on_ended(errand,
                 &(struct call_end){.status = EXIT_FAILURE, .words = error.text, .output = ""});
}

static void on_timer(uv_timer_t *timer)
{
    const struct convoy *convoy = timer->data;
    const uint64_t now_ms = uv_now(timer->loop);
    size_t dialling = 0;
    for (size_t i = 0; i < convoy->errands.count; i++) {
        const struct errand *errand = deque_at(&convoy->errands, i);
        dialling += errand->state == ERRAND_DIALLING && errand->due_ms > now_ms;
    }
    uint64_t next_ms = UINT64_MAX;
    for (size_t i = 0; i < convoy->errands.count; i++) {
        struct errand *errand = deque_at(&convoy->errands, i);
        if (errand->state == ERRAND_WAITING && errand->due_ms <= now_ms &&
            dialling < MAX_DIALLING) {
            dial(errand);
            dialling++;
        }
        if (errand->state <= ERRAND_DIALLING && errand->due_ms > now_ms)
            next_ms = MIN(next_ms, errand->due_ms);
    }
    if (next_ms != UINT64_MAX && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_timer, next_ms - now_ms, 0);
}

struct convoy *convoy_open(uv_loop_t *loop, struct error *error)
{
    struct convoy *convoy = alloc_zeroed(1, sizeof *convoy);
    if (!parcel_open(&convoy->parcel, error)) {
        convoy_free(convoy);
        return NULL;
    }
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    uv_timer_init(loop, &convoy->timer);
    convoy->timer.data = convoy;
    return convoy;
}

struct errand *convoy_add(struct convoy *convoy, const struct login *login, const char *command,
                          const struct call_hooks *hooks, void *user)
{
    struct errand *errand = alloc_zeroed(1, sizeof *errand);
    *errand = (struct errand){.convoy = convoy,
                              .login = login,
                              .command = alloc_string(command),
                              .hooks = hooks,
                              .user = user};
    deque_push_back(&convoy->errands, errand);
    look_again(convoy);
    return errand;
}

void convoy_hang_up(struct errand *errand, const char *why)
{
    if (errand->call)
        call_hang_up(errand->call, why);
}

void convoy_close(struct convoy *convoy)
{
    for (size_t i = 0; i < convoy->errands.count; i++) {
        struct errand *errand = deque_at(&convoy->errands, i);
        if (errand->call)
            errand->abandoned = call_abandon(errand->call);
        errand->call = NULL;
    }
    uv_close((uv_handle_t *)&convoy->timer, NULL);
}

void convoy_free(struct convoy *convoy)
{
    if (!convoy)
        return;
    const uint64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    for (size_t i = 0; i < convoy->errands.count; i++) {
        struct errand *errand = deque_at(&convoy->errands, i);
        if (errand->abandoned.pid)
            child_reap(&errand->abandoned, deadline_ms);
        free(errand->command);
    }
    deque_free(&convoy->errands, free);
    parcel_free(&convoy->parcel);
    free(convoy);
}
