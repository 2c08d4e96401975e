#include "api/message/member_threads.h"

#include "base/background.h"
#include "host/clock.h"
#include "host/kernel/wakeup.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Longer than a sleeper takes to wake, or two members that once slept would always sleep. */
    SPIN_US = 100,
    MAX_SPIN_US = 1000,
    BYTES_A_US = 4096,
    /* Where the other side needs this very core, every spin is in vain. So spins that fail are paid
     * from a credit, which grows with time, and with each sleep that a spin has saved. */
    MAX_CREDIT_US = 8 * SPIN_US,
    US_A_CREDIT = 64,
    SAVED_US = 10,
    LOOKS = 256, /* at the futex, between two at the clock */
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
    return ms == MESSAGING_NEVER ? MESSAGING_NEVER : ms * 1000;
}

static void read_clock(struct member_threads *member_threads)
{
    member_threads->now_us = clock_steady_us();
    member_threads->messaging.now_ms = member_threads->now_us / 1000;
}

static void rouse(struct member_threads *member_threads)
{
    if (member_threads->carrier->futex)
        futex_ring(member_threads->carrier->futex);
    else if (member_threads->watched)
        wakeup_send(member_threads->alarm);
    member_threads->watched_until_us = 0;
}

static uint64_t count_changes(const struct member_threads *member_threads)
{
    return member_threads->messaging.news + member_threads->messaging.begun;
}

/* Lets the carrier and the messaging do what is due, and tells the other threads. Returns how often
 * the futex had been signalled before. */
static uint32_t turn(struct member_threads *member_threads, bool as_waiter)
{
    struct carrier *carrier = member_threads->carrier;
    const uint32_t rings = carrier->futex ? carrier->futex->rings : 0;
    uint64_t pause_us = carrier->pump(carrier, &member_threads->messaging);
    if (messaging_is_due(&member_threads->messaging)) {
        messaging_advance(&member_threads->messaging);
        pause_us = carrier->pump(carrier, &member_threads->messaging); /* it may have sent */
    }
    member_threads->due_us =
        MIN(us_of(member_threads->messaging.wake_ms),
            pause_us == MESSAGING_NEVER ? MESSAGING_NEVER : member_threads->now_us + pause_us);
    const bool tells = member_threads->told != member_threads->messaging.news &&
                       member_threads->waiters > as_waiter;
    member_threads->told = member_threads->messaging.news;
    member_threads->turned = count_changes(member_threads);
    if (tells && member_threads->sleepers)
        pthread_cond_broadcast(&member_threads->news);
    const uint64_t left_us = member_threads->watched_until_us -
                             MIN(member_threads->watched_until_us, member_threads->now_us);
    if (tells ||
        (member_threads->watched && left_us &&
         member_threads->due_us < member_threads->watched_until_us - MIN(SLACK_US, left_us / 2)))
        rouse(member_threads);
    return rings;
}

static void watch(struct member_threads *member_threads, uint32_t rings, uint64_t until_us)
{
    struct carrier *carrier = member_threads->carrier;
    if (carrier->futex)
        carrier->poll(carrier, false);
    member_threads->watched = true;
    member_threads->watched_until_us = until_us = MIN(until_us, member_threads->due_us);
    const uint64_t timeout_us = MIN(until_us - MIN(until_us, member_threads->now_us), MAX_SLEEP_US);
    pthread_mutex_unlock(&member_threads->lock);
    if (carrier->futex) {
        futex_sleep(carrier->futex, rings, timeout_us);
    } else {
        struct pollfd fds[] = {{member_threads->alarm, POLLIN, 0}, {carrier->fd, POLLIN, 0}};
        const struct timespec timeout = timespec_of(timeout_us);
        if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) > 0 && fds[0].revents)
            wakeup_clear(member_threads->alarm);
    }
    pthread_mutex_lock(&member_threads->lock);
    member_threads->watched = false;
}

static void sleep_on(struct member_threads *member_threads, pthread_cond_t *condition,
                     uint64_t until_us)
{
    const struct timespec until = timespec_of(MIN(until_us, member_threads->now_us + MAX_SLEEP_US));
    pthread_cond_timedwait(condition, &member_threads->lock, &until);
}

static void spin(struct member_threads *member_threads, uint32_t rings)
{
    struct carrier *carrier = member_threads->carrier;
    const struct futex *futex = carrier->futex;
    const _Atomic uint64_t *word = futex ? carrier->poll(carrier, !member_threads->watched) : NULL;
    pthread_mutex_unlock(&member_threads->lock);
    for (int look = 0; futex && look < LOOKS && !(word && *word) && futex->rings == rings; look++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    pthread_mutex_lock(&member_threads->lock);
}

/* The credit is kept as the time at which it was, or will be, 0. */
static void add_credit(struct member_threads *member_threads, int64_t us)
{
    const int64_t full_us = (int64_t)member_threads->now_us - (int64_t)MAX_CREDIT_US * US_A_CREDIT;
    member_threads->spins_from_us = MAX(member_threads->spins_from_us, full_us) - us * US_A_CREDIT;
}

/* If nobody watches, one of the sleepers must. */
static void hand_over(struct member_threads *member_threads)
{
    if (member_threads->sleepers && !member_threads->watched)
        pthread_cond_signal(&member_threads->news);
}

bool member_threads_wait(struct member_threads *member_threads, member_threads_test *test,
                         const void *subject, uint64_t deadline_ms, size_t bytes)
{
    if (test(subject))
        return true;
    struct carrier *carrier = member_threads->carrier;
    const bool spins =
        !carrier->crowded && (int64_t)member_threads->now_us >= member_threads->spins_from_us;
    const uint64_t spin_us = spins ? MIN(SPIN_US + bytes / BYTES_A_US, MAX_SPIN_US) : 0;
    uint64_t heard = member_threads->messaging.heard,
             spin_until_us = member_threads->now_us + spin_us;
    bool spun = false, may_move = carrier->step_aside;
    member_threads->waiters++;
    for (;;) {
        const uint32_t rings = turn(member_threads, true);
        if (test(subject) || member_threads->messaging.now_ms >= deadline_ms)
            break;
        /* Here, and not after a spin, where the other side would be kept waiting for it. */
        if (spun || heard != member_threads->messaging.heard)
            read_clock(member_threads);
        if (heard != member_threads->messaging.heard)
            spin_until_us = member_threads->now_us + spin_us;
        heard = member_threads->messaging.heard;
        if (member_threads->now_us < spin_until_us) {
            spin(member_threads, rings);
            spun = true;
            continue;
        }
        const bool missed = spun;
        spun = false;
        if (missed)
            add_credit(member_threads, -(int64_t)spin_us);
        if (missed && may_move && carrier->step_aside(carrier)) {
            may_move = false;
            read_clock(member_threads);
            spin_until_us = member_threads->now_us + spin_us;
            continue;
        }
        if (!member_threads->watched) {
            watch(member_threads, rings, us_of(deadline_ms));
        } else {
            member_threads->sleepers++;
            sleep_on(member_threads, &member_threads->news, us_of(deadline_ms));
            member_threads->sleepers--;
        }
        read_clock(member_threads);
    }
    member_threads->waiters--;
    if (spun)
        add_credit(member_threads, SAVED_US);
    hand_over(member_threads);
    return test(subject);
}

static bool has_ended(const void *op)
{
    return ((const struct op *)op)->status != MESSAGING_PENDING;
}

enum messaging_status member_threads_finish(struct member_threads *member_threads,
                                            const struct op *op, size_t bytes)
{
    member_threads_wait(member_threads, has_ended, op, MESSAGING_NEVER, bytes);
    return op->status;
}

void member_threads_lock(struct member_threads *member_threads)
{
    pthread_mutex_lock(&member_threads->lock);
    member_threads->entries++;
    member_threads->turned = UINT64_MAX;
    if (!member_threads->carrier->futex) /* the others have timers of their own */
        read_clock(member_threads);
}

uint64_t member_threads_deadline(struct member_threads *member_threads, uint32_t timeout_ms)
{
    if (member_threads->carrier->futex)
        read_clock(member_threads);
    /* The present millisecond has partly passed. */
    return member_threads->messaging.now_ms + timeout_ms + (timeout_ms > 0);
}

uint64_t member_threads_enter(struct member_threads *member_threads, uint32_t timeout_ms)
{
    member_threads_lock(member_threads);
    return member_threads_deadline(member_threads, timeout_ms);
}

void member_threads_leave(struct member_threads *member_threads)
{
    if (member_threads->turned != count_changes(member_threads))
        turn(member_threads, false);
    if (!member_threads->waiters && (member_threads->io_state == MEMBER_THREADS_PARKED ||
                                     (member_threads->io_state == MEMBER_THREADS_NAPPING &&
                                      member_threads->messaging.ops.count))) {
        member_threads->io_state = MEMBER_THREADS_AWAKE;
        pthread_cond_signal(&member_threads->rest);
    }
    pthread_mutex_unlock(&member_threads->lock);
}

static void *stand_in(void *context)
{
    struct member_threads *member_threads = context;
    pthread_mutex_lock(&member_threads->lock);
    for (uint64_t entries = 0; !member_threads->closing;) {
        read_clock(member_threads);
        const bool lively = entries != member_threads->entries;
        entries = member_threads->entries;
        if (member_threads->waiters || (lively && !member_threads->messaging.ops.count)) {
            hand_over(member_threads);
            member_threads->io_state = lively ? MEMBER_THREADS_NAPPING : MEMBER_THREADS_PARKED;
            sleep_on(member_threads, &member_threads->rest,
                     lively ? member_threads->now_us + NAP_US : MESSAGING_NEVER);
            member_threads->io_state = MEMBER_THREADS_AWAKE;
        } else {
            watch(member_threads, turn(member_threads, false), MESSAGING_NEVER);
        }
    }
    hand_over(member_threads);
    pthread_mutex_unlock(&member_threads->lock);
    return NULL;
}

static void dismantle(struct member_threads *member_threads)
{
    member_threads->carrier->close(member_threads->carrier);
    messaging_free(&member_threads->messaging);
    if (member_threads->alarm >= 0)
        close(member_threads->alarm);
    pthread_cond_destroy(&member_threads->rest);
    pthread_cond_destroy(&member_threads->news);
    pthread_mutex_destroy(&member_threads->lock);
}

bool member_threads_open(struct member_threads *member_threads, struct carrier *carrier,
                         struct error *error)
{
    *member_threads = (struct member_threads){
        .carrier = carrier, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .alarm = wakeup_open()};
    carrier->plan.seed = clock_unix_us() * UINT64_C(0x9e3779b97f4a7c15);
    messaging_init(&member_threads->messaging, &carrier->plan);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&member_threads->news, &steady);
    pthread_cond_init(&member_threads->rest, &steady);
    pthread_condattr_destroy(&steady);
    if (member_threads->alarm < 0)
        error_format_errno(error, "cannot start a thread");
    else if (background_start(&member_threads->thread, stand_in, member_threads, error))
        return true;
    dismantle(member_threads);
    return false;
}

static bool is_settled(const void *subject)
{
    const struct member_threads *member_threads = subject;
    return messaging_is_settled(&member_threads->messaging) &&
           !(member_threads->carrier->is_behind &&
             member_threads->carrier->is_behind(member_threads->carrier));
}

void member_threads_exit(struct member_threads *member_threads)
{
    /* A signal's handler may call exit() while its thread has the lock. */
    const struct timespec until = timespec_of(clock_unix_us() + us_of(EXIT_MS));
    if (pthread_mutex_timedlock(&member_threads->lock, &until) != 0)
        return;
    read_clock(member_threads);
    /* A request's buffer may have been on main()'s stack, but a thread whose wait failed might
     * turn this success into a failure. */
    (member_threads->waiters ? messaging_say_farewell
                             : messaging_leave)(&member_threads->messaging);
    member_threads_wait(member_threads, is_settled, member_threads,
                        member_threads->messaging.now_ms + EXIT_MS, 0);
    member_threads_leave(member_threads);
}

void member_threads_close(struct member_threads *member_threads)
{
    const uint64_t deadline_ms = member_threads_enter(member_threads, FAREWELL_MS);
    member_threads->closing = true;
    pthread_cond_signal(&member_threads->rest);
    rouse(member_threads);
    messaging_leave(&member_threads->messaging);
    member_threads_wait(member_threads, is_settled, member_threads, deadline_ms, 0);
    pthread_mutex_unlock(&member_threads->lock);
    pthread_join(member_threads->thread, NULL);
    dismantle(member_threads);
}
