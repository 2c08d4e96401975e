#include "core/broadcast/probe.h"

#include "core/broadcast/broadcast.h"
#include "core/graph/rounds.h"

#include <sys/param.h>

/* A note may reach a node before GO does, so both say how many nodes take part. */
static Wire__BroadcastStep step_of(const struct probe *probe, Wire__BroadcastStep__Step step)
{
    Wire__BroadcastStep broadcast_step = broadcast_step_of(step);
    broadcast_step.nodes = probe->plan.nodes;
    return broadcast_step;
}

static void send_note(void *context, const struct graph_algo *from, uint32_t port,
                      const struct graph_algo_note *note)
{
    (void)from;
    struct broadcast *broadcast = context;
    Wire__BroadcastStep broadcast_step =
        step_of(&broadcast->probe, WIRE__BROADCAST_STEP__STEP__NOTE);
    broadcast_step.hops = broadcast->probe.hops + 1;
    broadcast->probe.unacknowledged++;
    broadcast_send(broadcast, port, broadcast_step, note);
}

static uint32_t send_to_children(const struct broadcast *broadcast, Wire__BroadcastStep__Step step)
{
    uint32_t children = 0;
    for (uint32_t port = 0; port < broadcast->echo.degree; port++) {
        if (broadcast->echo.ports[port].edge == GRAPH_ALGO_BRANCH) {
            broadcast_send(broadcast, port, step_of(&broadcast->probe, step), NULL);
            children++;
        }
    }
    return children;
}

static void wake(struct broadcast *broadcast)
{
    struct probe *probe = &broadcast->probe;
    const struct graph_algo *echo = &broadcast->echo;
    if (probe->graph_algo.awake)
        return;
    struct graph_algo_port *ports = alloc_zeroed(echo->degree + 1, sizeof *ports);
    for (uint32_t port = 0; port < echo->degree; port++)
        ports[port].neighbour = echo->ports[port].neighbour;
    probe->plan =
        (struct graph_algo_plan){graph_algo_algorithm_named(broadcast->asked->algorithm), send_note,
                                 broadcast, probe->plan.nodes, broadcast->asked->id};
    probe->graph_algo =
        graph_algo_make(&probe->plan, echo->id, ports, echo->degree, echo->is_source);
    if (probe->plan.algorithm->needs_tree)
        graph_algo_inherit_tree(&probe->graph_algo, echo);
    graph_algo_start(&probe->graph_algo);
}

static void gather(struct broadcast *broadcast)
{
    struct probe *probe = &broadcast->probe;
    const struct graph_algo *graph_algo = &probe->graph_algo, echo = broadcast->echo;
    probe->over = true;
    probe->elapsed_ms = broadcast->all->outbox->now_ms - probe->start_ms;
    Wire__Standing standing = WIRE__STANDING__INIT;
    standing.node = graph_algo->id;
    standing.parent = graph_algo->parent == GRAPH_ALGO_NO_PORT
                          ? 0
                          : graph_algo->ports[graph_algo->parent].neighbour;
    standing.root = graph_algo->root;
    standing.depth = graph_algo->depth;
    standing.degree = graph_algo->degree;
    standing.messages = probe->received;
    standing.setup_messages = rounds_setup_messages(graph_algo->rounds);
    standing.hops = probe->answer_hops;
    replies_add_standing(&broadcast->replies, &standing);
    send_to_children(broadcast, WIRE__BROADCAST_STEP__STEP__GATHER);
    broadcast->plan.algorithm = &graph_algo_convergecast;
    broadcast->echo =
        graph_algo_make(&broadcast->plan, echo.id, echo.ports, echo.degree, echo.is_source);
    graph_algo_inherit_tree(&broadcast->echo, &echo);
    graph_algo_start(&broadcast->echo);
}

static void rest_if_acknowledged(struct broadcast *broadcast)
{
    struct probe *probe = &broadcast->probe;
    if (!probe->engaged || probe->unacknowledged)
        return;
    probe->engaged = false;
    if (broadcast->client)
        gather(broadcast);
    else
        broadcast_send(broadcast, probe->waker, broadcast_step_of(WIRE__BROADCAST_STEP__STEP__ACK),
                       NULL);
}

static void spread(struct broadcast *broadcast)
{
    broadcast->probe.spread = true;
    broadcast->probe.unacknowledged += send_to_children(broadcast, WIRE__BROADCAST_STEP__STEP__GO);
    wake(broadcast);
}

void probe_start(struct broadcast *broadcast)
{
    broadcast->probe.start_ms = broadcast->all->outbox->now_ms;
    broadcast->probe.plan.nodes = (uint32_t)broadcast->echo.sum;
    broadcast->probe.engaged = true;
    spread(broadcast);
    rest_if_acknowledged(broadcast);
}

static void take_note(struct broadcast *broadcast, uint32_t port, uint32_t hops,
                      const struct graph_algo_note *note)
{
    struct probe *probe = &broadcast->probe;
    wake(broadcast);
    probe->received++;
    probe->hops = MAX(probe->hops, hops);
    probe->graph_algo.learned = false;
    graph_algo_receive(&probe->graph_algo, port, note);
    probe->answer_hops = probe->graph_algo.learned ? probe->hops : probe->answer_hops;
}

static void owe_acknowledgement(struct broadcast *broadcast, uint32_t port)
{
    if (broadcast->probe.engaged)
        broadcast_send(broadcast, port, broadcast_step_of(WIRE__BROADCAST_STEP__STEP__ACK), NULL);
    else
        broadcast->probe.waker = port;
    broadcast->probe.engaged = true;
}

void probe_receive(struct broadcast *broadcast, uint32_t port,
                   const Wire__BroadcastStep *broadcast_step, const struct graph_algo_note *note)
{
    struct probe *probe = &broadcast->probe;
    if (!broadcast->echo.done || probe->over)
        return;
    if (!probe->graph_algo.awake)
        probe->plan.nodes = broadcast_step->nodes;
    if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__NOTE) {
        take_note(broadcast, port, broadcast_step->hops, note);
        owe_acknowledgement(broadcast, port);
    } else if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__GO && !probe->spread) {
        spread(broadcast);
        owe_acknowledgement(broadcast, port);
    } else if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__ACK && probe->unacknowledged) {
        probe->unacknowledged--;
    } else if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__GATHER && probe->spread) {
        gather(broadcast);
        return;
    }
    rest_if_acknowledged(broadcast);
}
