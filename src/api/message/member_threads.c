#include "api/message/member_threads.h"

#include "host/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Longer than a sleeper takes to wake, or two members that once slept would always sleep. */
    SPIN_US = 100,
    MAX_SPIN_US = 1000,
    BYTES_A_US = 4096,
    /* After so many waits that outlasted it, as on a busy host, only one in so many spins. */
    MAX_MISSES = 8,
    LOOKS = 256, /* at the bell, between two at the clock */
    NAP_US = 2000,
    SLACK_US = 1500, /* timers count in milliseconds, so they seem to move by less than this */
    MAX_SLEEP_US = 1000 * 1000 * 1000,
    FAREWELL_MS = 20000,
    EXIT_MS = 3000, /* enough to send a lost farewell again */
};

static struct timespec timespec_of(uint64_t us)
{
    return (struct timespec){(time_t)(us / 1000000), (long)(us % 1000000) * 1000};
}

static uint64_t us_of(uint64_t ms)
{
    return ms == POST_NEVER ? POST_NEVER : ms * 1000;
}

static void read_clock(struct team *team)
{
    team->now_us = clock_steady_us();
    team->post.now_ms = team->now_us / 1000;
}

static void rouse(struct team *team)
{
    if (team->carrier->bell)
        bell_ring(team->carrier->bell);
    else if (team->watched)
        eventfd_write(team->alarm, 1);
    team->watched_until_us = 0;
}

/* Lets the carrier and the post do what is due, and tells the other threads. Returns how often the
 * bell had rung before. */
static uint32_t turn(struct team *team, bool as_waiter)
{
    struct carrier *carrier = team->carrier;
    const uint32_t rings = carrier->bell ? carrier->bell->rings : 0;
    uint64_t pause_us = carrier->pump(carrier, &team->post);
    const bool timed = team->post.now_ms >= team->post.wake_ms;
    const uint64_t news = team->post.news;
    post_advance(&team->post);
    if (timed || news != team->post.news) /* it may have sent */
        pause_us = carrier->pump(carrier, &team->post);
    team->due_us = MIN(us_of(team->post.wake_ms),
                       pause_us == POST_NEVER ? POST_NEVER : team->now_us + pause_us);
    const bool tells = team->told != team->post.news && team->waiters > as_waiter;
    team->told = team->post.news;
    if (tells && team->sleepers)
        pthread_cond_broadcast(&team->news);
    const uint64_t left_us = team->watched_until_us - MIN(team->watched_until_us, team->now_us);
    if (tells || (team->watched && left_us &&
                  team->due_us < team->watched_until_us - MIN(SLACK_US, left_us / 2)))
        rouse(team);
    return rings;
}

static void watch(struct team *team, uint32_t rings, uint64_t until_us)
{
    const struct carrier *carrier = team->carrier;
    team->watched = true;
    team->watched_until_us = until_us = MIN(until_us, team->due_us);
    const uint64_t timeout_us = MIN(until_us - MIN(until_us, team->now_us), MAX_SLEEP_US);
    pthread_mutex_unlock(&team->lock);
    if (carrier->bell) {
        bell_sleep(carrier->bell, rings, timeout_us);
    } else {
        struct pollfd fds[] = {{team->alarm, POLLIN, 0}, {carrier->fd, POLLIN, 0}};
        const struct timespec timeout = timespec_of(timeout_us);
        eventfd_t count;
        if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) > 0 && fds[0].revents)
            eventfd_read(team->alarm, &count);
    }
    pthread_mutex_lock(&team->lock);
    team->watched = false;
}

static void sleep_on(struct team *team, pthread_cond_t *condition, uint64_t until_us)
{
    const struct timespec until = timespec_of(MIN(until_us, team->now_us + MAX_SLEEP_US));
    pthread_cond_timedwait(condition, &team->lock, &until);
}

static void spin(struct team *team, uint32_t rings)
{
    const struct bell *bell = team->carrier->bell;
    pthread_mutex_unlock(&team->lock);
    for (int look = 0; bell && look < LOOKS && bell->rings == rings; look++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    pthread_mutex_lock(&team->lock);
}

/* If nobody watches, one of the sleepers must. */
static void hand_over(struct team *team)
{
    if (team->sleepers && !team->watched)
        pthread_cond_signal(&team->news);
}

bool team_wait(struct team *team, team_test *test, const void *subject, uint64_t deadline_ms,
               size_t bytes)
{
    if (test(subject))
        return true;
    const bool spins =
        !team->carrier->crowded && (team->misses < MAX_MISSES || team->misses % MAX_MISSES == 0);
    const uint64_t spin_us = spins ? MIN(SPIN_US + bytes / BYTES_A_US, MAX_SPIN_US) : 0;
    uint64_t heard = team->post.heard, spin_until_us = team->now_us + spin_us;
    team->waiters++;
    for (;; read_clock(team)) {
        const uint32_t rings = turn(team, true);
        if (test(subject) || team->post.now_ms >= deadline_ms)
            break;
        if (heard != team->post.heard)
            spin_until_us = team->now_us + spin_us;
        heard = team->post.heard;
        if (team->now_us < spin_until_us) {
            spin(team, rings);
        } else if (!team->watched) {
            watch(team, rings, us_of(deadline_ms));
        } else {
            team->sleepers++;
            sleep_on(team, &team->news, us_of(deadline_ms));
            team->sleepers--;
        }
    }
    team->waiters--;
    if (spins || team->now_us > spin_until_us)
        team->misses = team->now_us > spin_until_us ? team->misses + 1 : 0;
    hand_over(team);
    return test(subject);
}

static bool has_ended(const void *errand)
{
    return ((const struct errand *)errand)->status != POST_PENDING;
}

enum post_status team_finish(struct team *team, const struct errand *errand, size_t bytes)
{
    team_wait(team, has_ended, errand, POST_NEVER, bytes);
    return errand->status;
}

uint64_t team_enter(struct team *team, uint32_t timeout_ms)
{
    pthread_mutex_lock(&team->lock);
    read_clock(team);
    team->entries++;
    /* The present millisecond has partly passed. */
    return team->post.now_ms + timeout_ms + (timeout_ms > 0);
}

void team_leave(struct team *team)
{
    turn(team, false);
    if (!team->waiters && (team->repose == TEAM_PARKED ||
                           (team->repose == TEAM_NAPPING && team->post.errands.count))) {
        team->repose = TEAM_AWAKE;
        pthread_cond_signal(&team->rest);
    }
    pthread_mutex_unlock(&team->lock);
}

static void *stand_in(void *context)
{
    struct team *team = context;
    pthread_mutex_lock(&team->lock);
    for (uint64_t entries = 0; !team->closing;) {
        read_clock(team);
        const bool lively = entries != team->entries;
        entries = team->entries;
        if (team->waiters || (lively && !team->post.errands.count)) {
            hand_over(team);
            team->repose = lively ? TEAM_NAPPING : TEAM_PARKED;
            sleep_on(team, &team->rest, lively ? team->now_us + NAP_US : POST_NEVER);
            team->repose = TEAM_AWAKE;
        } else {
            watch(team, turn(team, false), POST_NEVER);
        }
    }
    hand_over(team);
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static void dismantle(struct team *team)
{
    team->carrier->close(team->carrier);
    post_free(&team->post);
    if (team->alarm >= 0)
        close(team->alarm);
    pthread_cond_destroy(&team->rest);
    pthread_cond_destroy(&team->news);
    pthread_mutex_destroy(&team->lock);
}

bool team_open(struct team *team, struct carrier *carrier, struct error *error)
{
    *team = (struct team){.carrier = carrier,
                          .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    carrier->plan.seed = clock_unix_us() * UINT64_C(0x9e3779b97f4a7c15);
    post_init(&team->post, &carrier->plan);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&team->news, &steady);
    pthread_cond_init(&team->rest, &steady);
    pthread_condattr_destroy(&steady);
    if (team->alarm >= 0) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        errno = pthread_create(&team->thread, NULL, stand_in, team);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (!errno)
            return true;
    }
    error_format_errno(error, "cannot start the group's I/O thread");
    dismantle(team);
    return false;
}

static bool is_settled(const void *subject)
{
    const struct team *team = subject;
    return post_is_settled(&team->post) &&
           !(team->carrier->is_behind && team->carrier->is_behind(team->carrier));
}

void team_exit(struct team *team)
{
    /* A signal's handler may call exit() while its thread has the lock. */
    const struct timespec until = timespec_of(clock_unix_us() + us_of(EXIT_MS));
    if (pthread_mutex_timedlock(&team->lock, &until) != 0)
        return;
    read_clock(team);
    /* A request's buffer may have been on main()'s stack, but a thread whose wait failed might
     * turn this success into a failure. */
    (team->waiters ? post_say_farewell : post_leave)(&team->post);
    team_wait(team, is_settled, team, team->post.now_ms + EXIT_MS, 0);
    team_leave(team);
}

void team_close(struct team *team)
{
    const uint64_t deadline_ms = team_enter(team, FAREWELL_MS);
    team->closing = true;
    pthread_cond_signal(&team->rest);
    rouse(team);
    post_leave(&team->post);
    team_wait(team, is_settled, team, deadline_ms, 0);
    pthread_mutex_unlock(&team->lock);
    pthread_join(team->thread, NULL);
    dismantle(team);
}
