#include "node/node.h"

#include "core/core.h"
#include "host/clock.h"
#include "host/signals.h"
#include "node/scribe.h"

#include <stdlib.h>

enum { LOCAL_NODE = 1 };

struct node {
    struct node_parts parts;
    struct core *core;
    struct scribe *scribe;
    struct runner *runner;
    uv_timer_t timer;
    unsigned depth; /* of calls to step() */
};

static void step(struct node *node, struct event *event)
{
    event->now_ms = clock_steady_ms();
    const bool outermost = node->depth++ == 0;
    core_step(node->core, event);
    if (outermost)
        runner_settle(node->runner);
    node->depth--;
}

static void on_timer(uv_timer_t *timer)
{
    step(timer->data, &(struct event){.kind = EVENT_TIMER});
}

static void wake_at(struct node *node, uint64_t at_ms)
{
    const uint64_t now_ms = clock_steady_ms();
    uv_update_time(node->parts.loop);
    if (at_ms == NEVER)
        uv_timer_stop(&node->timer);
    else
        uv_timer_start(&node->timer, on_timer, at_ms > now_ms ? at_ms - now_ms : 1, 0);
}

static void on_effect(void *context, const struct effect *effect)
{
    struct node *node = context;
    const struct node_hooks *hooks = &node->parts.hooks;
    switch (effect->kind) {
    case EFFECT_TELL:
        hooks->tell(hooks->context, effect->message);
        break;
    case EFFECT_WRITE:
        scribe_write(node->scribe, effect->write, effect->urgent);
        break;
    case EFFECT_DISCARD:
        runner_discard(effect->result->out, effect->result->err);
        break;
    case EFFECT_WARN:
        hooks->warn(hooks->context, effect->text);
        break;
    case EFFECT_SEND:
    case EFFECT_KEEP:
    case EFFECT_RELEASE:
    case EFFECT_LEAVE:
    case EFFECT_NOTE:
        break;
    case EFFECT_WAKE:
        wake_at(node, effect->at_ms);
        break;
    default:
        runner_act(node->runner, effect);
    }
}

static void on_event(void *context, struct event *event)
{
    step(context, event);
}

static void on_loaded(void *context, const Wire__Loaded *tasks)
{
    step(context, &(struct event){EVENT_LOADED, .loaded = tasks});
}

static void on_committed(void *context, uint64_t writes)
{
    step(context, &(struct event){EVENT_COMMITTED, .writes = writes});
}

static void on_failed(void *context, const char *why)
{
    const struct node_hooks *hooks = &((struct node *)context)->parts.hooks;
    hooks->failed(hooks->context, why);
}

struct node *node_new(const struct node_parts *parts)
{
    struct node *node = alloc_zeroed(1, sizeof *node);
    node->parts = *parts;
    node->core = core_new(LOCAL_NODE, on_effect, node);
    node->scribe =
        scribe_new(parts->ledger, &(struct scribe_hooks){node, on_loaded, on_committed, on_failed});
    const struct node_hooks *hooks = &parts->hooks;
    node->runner = runner_new(parts->loop, parts->guardian, parts->name, parts->gpus,
                              &(struct runner_hooks){.node = node,
                                                     .event = on_event,
                                                     .context = hooks->context,
                                                     .warn = hooks->warn,
                                                     .failed = hooks->failed,
                                                     .starting = hooks->starting,
                                                     .reporting = hooks->reporting});
    uv_timer_init(parts->loop, &node->timer);
    node->timer.data = node;
    return node;
}

bool node_start(struct node *node, struct error *error)
{
    return scribe_start(node->scribe, node->parts.loop, error);
}

struct runner *node_runner(const struct node *node)
{
    return node->runner;
}

void node_set_capacity(struct node *node, const Wire__Hello *capacity)
{
    step(node, &(struct event){EVENT_CAPACITY, .capacity = capacity});
}

void node_post(struct node *node, Wire__Message *message)
{
    message->from = message->to = LOCAL_NODE;
    step(node, &(struct event){EVENT_MESSAGE, .message = message});
}

void node_suspend(struct node *node)
{
    const uint64_t start_ms = clock_steady_ms();
    runner_pause(node->runner, true);
    signals_raise(SIGTSTP);
    runner_pause(node->runner, false);
    step(node, &(struct event){EVENT_UNPAUSED, .paused_ms = clock_steady_ms() - start_ms});
}

bool node_finish(struct node *node, struct error *error)
{
    return scribe_finish(node->scribe, error);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    runner_free(node->runner);
    scribe_free(node->scribe);
    core_free(node->core);
    free(node);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void node_close_loop(uv_loop_t *loop)
{
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}
