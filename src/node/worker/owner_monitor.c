#include "node/worker/owner_monitor.h"

#include "host/clock.h"
#include "host/idle/busy_probe.h"
#include "host/idle/owner_probe.h"
#include "loop/thread.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LOOK_MS = 500,
    ANSWER_MS = 100, /* a --busy-if that takes longer is heard at the next look */
    JOIN_MS = 1000,
};

struct lookout {
    struct node *node;
    struct lookout_options options;
    char *pause_path;
    bool paused;
    uv_signal_t signal;
    struct thread thread;
    struct presence presence; /* the thread's */
    struct inquiry inquiry;   /* likewise */
    struct sight sight;       /* under the lock */
    bool stopping;            /* likewise */
};

static void tell(struct lookout *lookout, const struct sight *sight)
{
    const struct owner_news news = {lookout->options.policy, lookout->paused, sight};
    node_step(lookout->node, &(struct event){EVENT_OWNER, .owner = &news});
}

static void on_signal(uv_signal_t *signal, int number)
{
    (void)number;
    struct lookout *lookout = signal->data;
    lookout->paused = access(lookout->pause_path, F_OK) == 0;
    tell(lookout, NULL);
}

static void on_sight(uv_async_t *news)
{
    struct lookout *lookout = news->data;
    pthread_mutex_lock(&lookout->thread.lock);
    const struct sight sight = lookout->sight;
    pthread_mutex_unlock(&lookout->thread.lock);
    tell(lookout, &sight);
}

/* False until every probe has had its say. */
static bool look(struct lookout *lookout, struct sight *sight)
{
    struct inquiry *inquiry = &lookout->inquiry;
    *sight = presence_look(&lookout->presence, clock_steady_ms());
    if (inquiry->command)
        inquiry_advance(inquiry, ANSWER_MS);
    sight->command = inquiry->answer;
    sight->command_status = inquiry->status;
    sight->good_for_ms = LOOK_MS + ANSWER_MS + lookout->options.patience_ms;
    return sight->span_ms && (!inquiry->command || inquiry->answered);
}

static void *keep_watch(void *context)
{
    struct lookout *lookout = context;
    struct thread *thread = &lookout->thread;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (bool stopping = false; !stopping;) {
        const struct timespec next = clock_deadline(clock_steady_ms() + LOOK_MS);
        struct sight sight;
        const bool whole = look(lookout, &sight);
        pthread_mutex_lock(&thread->lock);
        lookout->sight = sight;
        if (whole && !lookout->stopping)
            thread_tell_loop(thread);
        while (!lookout->stopping &&
               pthread_cond_clockwait(&thread->wake, &thread->lock, CLOCK_MONOTONIC, &next) == 0) {
        }
        stopping = lookout->stopping;
        pthread_mutex_unlock(&thread->lock);
    }
    inquiry_end(&lookout->inquiry);
    return NULL;
}

struct lookout *lookout_new(struct node *node, const struct lookout_options *options,
                            const char *pause_path)
{
    struct lookout *lookout = alloc_zeroed(1, sizeof *lookout);
    *lookout = (struct lookout){
        .node = node,
        .options = *options,
        .pause_path = alloc_string(pause_path),
        .presence = {.root = "", .ignored = options->ignored},
        .inquiry = {.command = options->busy_if, .patience_ms = options->patience_ms}};
    uv_signal_init(node_parts(node)->loop, &lookout->signal);
    lookout->signal.data = lookout;
    return lookout;
}

bool lookout_start(struct lookout *lookout, struct error *error)
{
    const struct node_parts *parts = node_parts(lookout->node);
    if (lookout->options.policy.when_idle) {
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = WIRE__ORDER__KIND__DEFER;
        guardian_order(parts->guardian, &order);
    }
    uv_signal_start(&lookout->signal, on_signal, LOOKOUT_SIGNAL);
    on_signal(&lookout->signal, LOOKOUT_SIGNAL);
    return !lookout->options.policy.when_idle ||
           thread_start(&lookout->thread, parts->loop, keep_watch, on_sight, lookout, error);
}

void lookout_stop(struct lookout *lookout)
{
    if (!lookout)
        return;
    uv_signal_stop(&lookout->signal);
    if (!lookout->thread.started)
        return;
    pthread_mutex_lock(&lookout->thread.lock);
    lookout->stopping = true;
    pthread_cond_signal(&lookout->thread.wake);
    pthread_mutex_unlock(&lookout->thread.lock);
    thread_join(&lookout->thread, JOIN_MS);
}

void lookout_free(struct lookout *lookout)
{
    /* A thread that hangs in a probe keeps what it uses. */
    if (!lookout || lookout->thread.started)
        return;
    presence_free(&lookout->presence);
    free(lookout->pause_path);
    free(lookout);
}
