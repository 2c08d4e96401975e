#include "node/node.h"

#include "host/clock.h"
#include "host/guardian/capture.h"
#include "host/signals.h"
#include "ledger/recover.h"
#include "link/certificate.h"
#include "node/coordinator/compare_runner.h"
#include "node/coordinator/ledger_writer.h"
#include "node/coordinator/reuse_check.h"
#include "node/net/local_socket.h"
#include "node/net/peers.h"
#include "node/voter_log.h"
#include "node/worker/result_spool.h"
#include "store/pins.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>

enum {
    /* Streamed output waits in its tasks while this much waits for the link. */
    STREAM_BACKLOG_BYTES = 8 << 20,
    STREAM_CHECK_MS = 5,
};

struct kept_pins {
    void (*drop)(struct store *store, void *holder);
    void *holder;
};

struct delegate {
    effect_handler *handler;
    void *context;
};

struct node {
    struct node_parts parts;
    struct core *core;
    struct runner *runner;
    struct ledger_writer *ledger_writer;   /* with a ledger */
    struct peers *peers;                   /* with a store */
    struct compare_runner *compare_runner; /* with both */
    struct result_spool *result_spool;     /* or NULL */
    struct voter_log *voter_log;           /* or NULL */
    struct local_socket *local_socket;     /* or NULL */
    Wire__AdmissionLog *admissions;        /* if it is lasting */
    uv_timer_t timer;
    uv_timer_t backlog_timer;
    uint64_t writes;
    uint64_t committed;
    struct map kept_pins; /* by number */
    uint64_t last_pins;
    struct delegate delegates[EFFECT_WAKE + 1]; /* by kind */
    unsigned depth;                             /* of calls to node_step() */
    bool finished;
};

static void on_effect(void *context, const struct effect *effect);

void node_step(struct node *node, struct event *event)
{
    if (node->finished)
        return;
    if (node->parts.hooks.confirm_lead)
        node->parts.hooks.confirm_lead(node->parts.hooks.context);
    event->now_ms = clock_steady_ms();
    const bool outermost = node->depth++ == 0;
    core_drive(node->core, event, on_effect, node);
    if (outermost)
        runner_settle(node->runner);
    node->depth--;
}

static void on_timer(uv_timer_t *timer)
{
    node_step(timer->data, &(struct event){.kind = EVENT_TIMER});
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

static void check_backlog(uv_timer_t *timer)
{
    struct node *node = timer->data;
    const struct link *link = peers_link(node->peers, COORDINATOR_NODE);
    const bool full = link && link_bytes_queued(link) > STREAM_BACKLOG_BYTES;
    runner_hold(node->runner, full);
    if (full)
        uv_timer_start(timer, check_backlog, STREAM_CHECK_MS, 0);
}

uint64_t node_keep_pins(struct node *node, void (*drop)(struct store *store, void *holder),
                        void *holder)
{
    if (node->finished) {
        drop(node->parts.store, holder);
        return 0;
    }
    struct kept_pins *pins = alloc_zeroed(1, sizeof *pins);
    *pins = (struct kept_pins){drop, holder};
    map_put(&node->kept_pins, ++node->last_pins, pins);
    return node->last_pins;
}

/* pins is NULL if the node has finished meanwhile. */
static void drop_pins(const struct node *node, struct kept_pins *pins)
{
    if (pins)
        pins->drop(node->parts.store, pins->holder);
    free(pins);
}

void node_delegate(struct node *node, enum effect_kind kind, effect_handler *handler, void *context)
{
    node->delegates[kind] = (struct delegate){handler, context};
}

static void on_effect(void *context, const struct effect *effect)
{
    struct node *node = context;
    const struct node_hooks *hooks = &node->parts.hooks;
    switch (effect->kind) {
    case EFFECT_TELL:
        hooks->tell(hooks->context, effect->told);
        break;
    case EFFECT_WRITE:
        node->writes++;
        ledger_writer_write(node->ledger_writer, effect->write.change, effect->write.urgent,
                            effect->write.tied);
        break;
    case EFFECT_VOTER_RECORD:
        if (node->voter_log)
            voter_log_record(node->voter_log, effect->voter_record);
        break;
    case EFFECT_DISCARD:
        capture_remove_spools(effect->result->out, effect->result->err);
        break;
    case EFFECT_WARN:
        hooks->warn(hooks->context, effect->text);
        break;
    case EFFECT_NOTE:
        if (hooks->note)
            hooks->note(hooks->context, effect->text);
        break;
    case EFFECT_SEND:
        if (!local_socket_send(node->local_socket, effect->send.peer, effect->send.message))
            peers_act(node->peers, effect);
        if (effect->send.message->body_case == WIRE__MESSAGE__BODY_CHUNK)
            check_backlog(&node->backlog_timer);
        break;
    case EFFECT_ROUTE_UP:
    case EFFECT_ROUTE_DOWN:
    case EFFECT_DIAL:
    case EFFECT_SURVEYED:
        peers_act(node->peers, effect);
        break;
    case EFFECT_KEEP:
        if (node->result_spool)
            result_spool_keep(node->result_spool, effect->result);
        break;
    case EFFECT_RELEASE:
        if (node->result_spool && effect->result->kept)
            result_spool_drop(node->result_spool, effect->result->lease);
        pins_release(node->parts.store, effect->result);
        break;
    case EFFECT_PIN:
        pins_hold(node->parts.store, effect->result);
        break;
    case EFFECT_UNPIN:
        pins_release(node->parts.store, effect->result);
        break;
    case EFFECT_DROP_PINS:
        drop_pins(node, map_take(&node->kept_pins, effect->pins));
        break;
    case EFFECT_SWEEP:
    case EFFECT_CUT:
    case EFFECT_CUT_END:
    case EFFECT_PULL:
        if (node->delegates[effect->kind].handler)
            node->delegates[effect->kind].handler(node->delegates[effect->kind].context, effect);
        break;
    case EFFECT_COMPARE:
        compare_runner_act(node->compare_runner, &effect->compare);
        break;
    case EFFECT_LEAVE:
        hooks->dismissed(hooks->context, effect->text);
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
    struct node *node = context;
    if (!node->compare_runner || !compare_runner_hear(node->compare_runner, event))
        node_step(node, event);
}

static void on_peeked(void *context, const Wire__Peek *answer)
{
    struct node *node = context;
    if (node->parts.id == COORDINATOR_NODE)
        node_peek(node, answer);
    else
        peers_send(node->peers, COORDINATOR_NODE, MESSAGE(PEEK, peek, proto_borrow(answer)), false);
}

void node_peek(struct node *node, const Wire__Peek *peek)
{
    if (!peek->is_answer)
        runner_peek(node->runner, peek);
    else if (node->parts.hooks.peeked)
        node->parts.hooks.peeked(node->parts.hooks.context, peek);
}

static void on_loaded(void *context, const Wire__Loaded *tasks)
{
    reuse_check_pass(context, tasks);
}

static void on_committed(void *context, uint64_t writes)
{
    struct node *node = context;
    if (node->finished)
        return;
    node->committed = writes;
    node_step(node, &(struct event){EVENT_COMMITTED, .writes = writes});
    if (node->parts.hooks.committed)
        node->parts.hooks.committed(node->parts.hooks.context);
}

static void on_disk(void *context, const char *trouble)
{
    node_step(context, &(struct event){EVENT_DISK, .disk_trouble = trouble});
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
    node->core = core_new(parts->id);
    if (parts->store)
        node->peers = peers_new(node);
    if (parts->ledger && parts->store)
        node->compare_runner = compare_runner_new(node);
    if (parts->ledger)
        node->ledger_writer = ledger_writer_new(
            parts->ledger, parts->reserve, parts->replicator, parts->outputs,
            &(struct ledger_writer_hooks){node, on_loaded, on_committed, on_disk, on_failed});
    const struct node_hooks *hooks = &parts->hooks;
    node->runner =
        runner_new(&(struct runner_parts){.loop = parts->loop,
                                          .guardian = parts->guardian,
                                          .node_name = parts->name,
                                          .gpus = parts->gpus,
                                          .store = parts->store,
                                          .blob_transfer =
                                              node->peers ? peers_blob_transfer(node->peers) : NULL,
                                          .beside_client = parts->ledger && !parts->lasting},
                   &(struct runner_hooks){.node = node,
                                          .event = on_event,
                                          .peeked = on_peeked,
                                          .context = hooks->context,
                                          .warn = hooks->warn,
                                          .failed = hooks->failed,
                                          .starting = hooks->starting,
                                          .reporting = hooks->reporting});
    uv_timer_init(parts->loop, &node->timer);
    uv_timer_init(parts->loop, &node->backlog_timer);
    node->timer.data = node->backlog_timer.data = node;
    return node;
}

static bool restore(void *context, const Wire__Result *result)
{
    struct node *node = context;
    if (!pins_take(node->parts.store, result))
        return false;
    node_step(node, &(struct event){EVENT_KEPT, .result = result});
    return true;
}

bool node_start(struct node *node, struct error *error)
{
    const struct node_parts *parts = &node->parts;
    if (parts->result_spool) {
        node->result_spool = result_spool_open(parts->loop, parts->result_spool, parts->hooks.warn,
                                               parts->hooks.context, error);
        if (!node->result_spool)
            return false;
        result_spool_replay(node->result_spool, restore, node);
    }
    /* With several coordinators, the leader's first commit has recorded this start. */
    const bool is_recorded = parts->replicator && parts->replicator->commit;
    Wire__Recovery *recovery =
        parts->lasting ? recover_pool(parts->ledger, is_recorded ? 0 : certificate_random_id(),
                                      clock_unix_us(), error)
                       : NULL;
    const bool started =
        (recovery || !parts->lasting) &&
        (!node->ledger_writer || ledger_writer_start(node->ledger_writer, parts->loop, error));
    if (started && recovery) {
        recovery->replicated = is_recorded;
        node_step(node, &(struct event){EVENT_RECOVERED, .recovery = recovery});
    }
    if (recovery) {
        node->admissions = recovery->admissions;
        recovery->admissions = NULL;
    }
    proto_free(recovery);
    return started &&
           (!parts->voter_records ||
            (node->voter_log = voter_log_open(node, parts->voter_records, error))) &&
           (!parts->local_socket ||
            (node->local_socket = local_socket_open(node, parts->local_socket, error)));
}

const struct node_parts *node_parts(const struct node *node)
{
    return &node->parts;
}

const struct core *node_core(const struct node *node)
{
    return node->core;
}

struct directory *node_directory(const struct node *node)
{
    return core_directory(node->core);
}

struct peers *node_peers(const struct node *node)
{
    return node->peers;
}

struct runner *node_runner(const struct node *node)
{
    return node->runner;
}

void node_set_capacity(struct node *node, const Wire__Hello *capacity)
{
    node_step(node, &(struct event){EVENT_CAPACITY, .capacity = capacity});
}

void node_post(struct node *node, Wire__Message *message)
{
    message->from = message->to = COORDINATOR_NODE;
    node_step(node, &(struct event){EVENT_MESSAGE, .message = message});
}

void node_dismiss(struct node *node, uint64_t member)
{
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__DISMISS_NODE;
    steer.node_id = member;
    node_post(node, MESSAGE(STEER, steer, &steer));
}

uint64_t node_record_admission(struct node *node, const Wire__AdmissionChange *change)
{
    const uint64_t write = node->writes + 1;
    node_step(node, &(struct event){EVENT_ADMISSION, .admission = change});
    assert(node->finished || node->writes >= write); /* no step was under way */
    return write;
}

const Wire__AdmissionLog *node_recovered_admissions(const struct node *node)
{
    return node->admissions;
}

uint64_t node_committed(const struct node *node)
{
    return node->committed;
}

void node_close_voter_log(struct node *node)
{
    voter_log_close_file(node->voter_log);
}

void node_hurry_commit(struct node *node)
{
    if (node->committed < node->writes && !node->finished)
        ledger_writer_hurry(node->ledger_writer);
}

void node_suspend(struct node *node)
{
    const uint64_t start_ms = clock_steady_ms();
    runner_pause(node->runner, true);
    signals_raise(SIGTSTP);
    runner_pause(node->runner, false);
    node_step(node, &(struct event){EVENT_UNPAUSED, .paused_ms = clock_steady_ms() - start_ms});
}

bool node_finish(struct node *node, struct error *error)
{
    node->finished = true;
    uv_timer_stop(&node->backlog_timer);
    uv_timer_stop(&node->timer);
    runner_stop(node->runner);
    local_socket_close(node->local_socket);
    voter_log_stop(node->voter_log);
    size_t cursor = 0;
    for (struct kept_pins *pins; (pins = map_next(&node->kept_pins, &cursor));)
        drop_pins(node, pins);
    map_free(&node->kept_pins, NULL);
    if (node->peers)
        peers_close(node->peers);
    if (node->result_spool)
        result_spool_flush(node->result_spool);
    return !node->ledger_writer || ledger_writer_finish(node->ledger_writer, error);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    compare_runner_free(node->compare_runner);
    runner_free(node->runner);
    ledger_writer_free(node->ledger_writer);
    peers_free(node->peers);
    result_spool_free(node->result_spool);
    local_socket_free(node->local_socket);
    voter_log_free(node->voter_log);
    core_free(node->core);
    proto_free(node->admissions);
    free(node);
}
