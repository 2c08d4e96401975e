#include "node/worker/owner_monitor.h"

#include "host/clock.h"
#include "host/condition.h"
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

static void tell(struct owner_monitor *monitor, const struct sight *sight)
{
    const struct owner_news news = {monitor->options.policy, monitor->paused, sight};
    node_step(monitor->node, &(struct event){EVENT_OWNER, .owner = &news});
}

static void on_signal(uv_signal_t *signal, int number)
{
    (void)number;
    struct owner_monitor *monitor = signal->data;
    monitor->paused = access(monitor->pause_path, F_OK) == 0;
    tell(monitor, NULL);
}

static void on_sight(uv_async_t *news)
{
    struct owner_monitor *monitor = news->data;
    pthread_mutex_lock(&monitor->thread.lock);
    const struct sight sight = monitor->sight;
    pthread_mutex_unlock(&monitor->thread.lock);
    tell(monitor, &sight);
}

/* False until every probe has had its say. */
static bool look(struct owner_monitor *monitor, struct sight *sight)
{
    struct busy_probe *busy_probe = &monitor->busy_probe;
    *sight = owner_probe_look(&monitor->owner_probe, clock_steady_ms());
    if (busy_probe->command)
        busy_probe_advance(busy_probe, ANSWER_MS);
    sight->command = busy_probe->answer;
    sight->command_status = busy_probe->status;
    sight->good_for_ms = LOOK_MS + ANSWER_MS + monitor->options.patience_ms;
    return sight->span_ms && (!busy_probe->command || busy_probe->answered);
}

static void *sample_loop(void *context)
{
    struct owner_monitor *monitor = context;
    struct thread *thread = &monitor->thread;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (bool stopping = false; !stopping;) {
        const struct timespec next = clock_deadline(clock_steady_ms() + LOOK_MS);
        struct sight sight;
        const bool whole = look(monitor, &sight);
        pthread_mutex_lock(&thread->lock);
        monitor->sight = sight;
        if (whole && !monitor->stopping)
            thread_tell_loop(thread);
        while (!monitor->stopping && condition_wait_until(&thread->wake, &thread->lock, &next)) {
        }
        stopping = monitor->stopping;
        pthread_mutex_unlock(&thread->lock);
    }
    busy_probe_end(&monitor->busy_probe);
    return NULL;
}

struct owner_monitor *owner_monitor_new(struct node *node,
                                        const struct owner_monitor_options *options,
                                        const char *pause_path)
{
    struct owner_monitor *monitor = alloc_zeroed(1, sizeof *monitor);
    *monitor = (struct owner_monitor){
        .node = node,
        .options = *options,
        .pause_path = alloc_string(pause_path),
        .owner_probe = {.root = "", .ignored = options->ignored},
        .busy_probe = {.command = options->busy_if, .patience_ms = options->patience_ms}};
    uv_signal_init(node_parts(node)->loop, &monitor->signal);
    monitor->signal.data = monitor;
    return monitor;
}

bool owner_monitor_start(struct owner_monitor *monitor, struct error *error)
{
    const struct node_parts *parts = node_parts(monitor->node);
    if (monitor->options.policy.when_idle) {
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = WIRE__ORDER__KIND__DEFER;
        guardian_order(parts->guardian, &order);
    }
    uv_signal_start(&monitor->signal, on_signal, OWNER_MONITOR_SIGNAL);
    on_signal(&monitor->signal, OWNER_MONITOR_SIGNAL);
    return !monitor->options.policy.when_idle ||
           thread_start(&monitor->thread, parts->loop, sample_loop, on_sight, monitor, error);
}

void owner_monitor_stop(struct owner_monitor *monitor)
{
    if (!monitor)
        return;
    uv_signal_stop(&monitor->signal);
    if (!monitor->thread.started)
        return;
    pthread_mutex_lock(&monitor->thread.lock);
    monitor->stopping = true;
    pthread_cond_signal(&monitor->thread.wake);
    pthread_mutex_unlock(&monitor->thread.lock);
    thread_join(&monitor->thread, JOIN_MS);
}

void owner_monitor_free(struct owner_monitor *monitor)
{
    /* A thread that hangs in a probe keeps what it uses. */
    if (!monitor || monitor->thread.started)
        return;
    owner_probe_free(&monitor->owner_probe);
    free(monitor->pause_path);
    free(monitor);
}
