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

struct owner_monitor {
    struct node *node;
    struct owner_monitor_options options;
    char *pause_path;
    bool paused;
    uv_signal_t signal;
    struct thread thread;
    struct owner_probe owner_probe; /* the thread's */
    struct busy_probe busy_probe;   /* likewise */
    struct sight sight;             /* under the lock */
    bool stopping;                  /* likewise */
};

static void tell(struct owner_monitor *owner_monitor, const struct sight *sight)
{
    const struct owner_news news = {owner_monitor->options.policy, owner_monitor->paused, sight};
    node_step(owner_monitor->node, &(struct event){EVENT_OWNER, .owner = &news});
}

static void on_signal(uv_signal_t *signal, int number)
{
    (void)number;
    struct owner_monitor *owner_monitor = signal->data;
    owner_monitor->paused = access(owner_monitor->pause_path, F_OK) == 0;
    tell(owner_monitor, NULL);
}

static void on_sight(uv_async_t *news)
{
    struct owner_monitor *owner_monitor = news->data;
    pthread_mutex_lock(&owner_monitor->thread.lock);
    const struct sight sight = owner_monitor->sight;
    pthread_mutex_unlock(&owner_monitor->thread.lock);
    tell(owner_monitor, &sight);
}

/* False until every probe has had its say. */
static bool look(struct owner_monitor *owner_monitor, struct sight *sight)
{
    struct busy_probe *busy_probe = &owner_monitor->busy_probe;
    *sight = owner_probe_look(&owner_monitor->owner_probe, clock_steady_ms());
    if (busy_probe->command)
        busy_probe_advance(busy_probe, ANSWER_MS);
    sight->command = busy_probe->answer;
    sight->command_status = busy_probe->status;
    sight->good_for_ms = LOOK_MS + ANSWER_MS + owner_monitor->options.patience_ms;
    return sight->span_ms && (!busy_probe->command || busy_probe->answered);
}

static void *keep_watch(void *context)
{
    struct owner_monitor *owner_monitor = context;
    struct thread *thread = &owner_monitor->thread;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (bool stopping = false; !stopping;) {
        const struct timespec next = clock_deadline(clock_steady_ms() + LOOK_MS);
        struct sight sight;
        const bool whole = look(owner_monitor, &sight);
        pthread_mutex_lock(&thread->lock);
        owner_monitor->sight = sight;
        if (whole && !owner_monitor->stopping)
            thread_tell_loop(thread);
        while (!owner_monitor->stopping &&
               pthread_cond_clockwait(&thread->wake, &thread->lock, CLOCK_MONOTONIC, &next) == 0) {
        }
        stopping = owner_monitor->stopping;
        pthread_mutex_unlock(&thread->lock);
    }
    busy_probe_end(&owner_monitor->busy_probe);
    return NULL;
}

struct owner_monitor *owner_monitor_new(struct node *node,
                                        const struct owner_monitor_options *options,
                                        const char *pause_path)
{
    struct owner_monitor *owner_monitor = alloc_zeroed(1, sizeof *owner_monitor);
    *owner_monitor = (struct owner_monitor){
        .node = node,
        .options = *options,
        .pause_path = alloc_string(pause_path),
        .owner_probe = {.root = "", .ignored = options->ignored},
        .busy_probe = {.command = options->busy_if, .patience_ms = options->patience_ms}};
    uv_signal_init(node_parts(node)->loop, &owner_monitor->signal);
    owner_monitor->signal.data = owner_monitor;
    return owner_monitor;
}

bool owner_monitor_start(struct owner_monitor *owner_monitor, struct error *error)
{
    const struct node_parts *parts = node_parts(owner_monitor->node);
    if (owner_monitor->options.policy.when_idle) {
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = WIRE__ORDER__KIND__DEFER;
        guardian_order(parts->guardian, &order);
    }
    uv_signal_start(&owner_monitor->signal, on_signal, OWNER_MONITOR_SIGNAL);
    on_signal(&owner_monitor->signal, OWNER_MONITOR_SIGNAL);
    return !owner_monitor->options.policy.when_idle ||
           thread_start(&owner_monitor->thread, parts->loop, keep_watch, on_sight, owner_monitor,
                        error);
}

void owner_monitor_stop(struct owner_monitor *owner_monitor)
{
    if (!owner_monitor)
        return;
    uv_signal_stop(&owner_monitor->signal);
    if (!owner_monitor->thread.started)
        return;
    pthread_mutex_lock(&owner_monitor->thread.lock);
    owner_monitor->stopping = true;
    pthread_cond_signal(&owner_monitor->thread.wake);
    pthread_mutex_unlock(&owner_monitor->thread.lock);
    thread_join(&owner_monitor->thread, JOIN_MS);
}

void owner_monitor_free(struct owner_monitor *owner_monitor)
{
    /* A thread that hangs in a probe keeps what it uses. */
    if (!owner_monitor || owner_monitor->thread.started)
        return;
    owner_probe_free(&owner_monitor->owner_probe);
    free(owner_monitor->pause_path);
    free(owner_monitor);
}
