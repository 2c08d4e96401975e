/* A probe has three parts. The canvass's echo fixes the links and builds a tree. GO runs down that
 * tree and starts the algorithm. When it is over, a convergecast brings in each node's standing. */
#include "core/broadcast/broadcast.h"

#include <sys/param.h>

static void send_note(void *context, const struct wave *from, uint32_t port,
                      const struct wave_note *note)
{
    (void)from;
    struct canvass *canvass = context;
    Wire__Ripple ripple = canvass_ripple(WIRE__RIPPLE__STEP__NOTE);
    ripple.hops = canvass->probe.hops + 1;
    canvass->probe.unacknowledged++;
    canvass_send(canvass, port, ripple, note);
}

static uint32_t send_to_children(const struct canvass *canvass, Wire__Ripple__Step step)
{
    uint32_t children = 0;
    for (uint32_t port = 0; port < canvass->echo.degree; port++) {
        if (canvass->echo.ports[port].edge == WAVE_BRANCH) {
            canvass_send(canvass, port, canvass_ripple(step), NULL);
            children++;
        }
    }
    return children;
}

static void wake(struct canvass *canvass)
{
    struct probe *probe = &canvass->probe;
    const struct wave *echo = &canvass->echo;
    if (probe->wave.awake)
        return;
    struct wave_port *ports = alloc_zeroed(echo->degree + 1, sizeof *ports);
    for (uint32_t port = 0; port < echo->degree; port++)
        ports[port].neighbour = echo->ports[port].neighbour;
    probe->plan =
        (struct wave_plan){wave_algorithm_named(canvass->asked->algorithm), send_note, canvass};
    probe->wave = wave_make(&probe->plan, echo->id, ports, echo->degree, echo->is_source);
    if (probe->plan.algorithm->needs_tree)
        wave_inherit_tree(&probe->wave, echo);
    wave_start(&probe->wave);
}

static void gather(struct canvass *canvass)
{
    struct probe *probe = &canvass->probe;
    const struct wave *wave = &probe->wave, echo = canvass->echo;
    probe->over = true;
    probe->elapsed_ms = canvass->all->outbox->now_ms - probe->start_ms;
    Wire__Standing standing = WIRE__STANDING__INIT;
    standing.node = wave->id;
    standing.parent = wave->parent == WAVE_NO_PORT ? 0 : wave->ports[wave->parent].neighbour;
    standing.root = wave->root;
    standing.depth = wave->depth;
    standing.degree = wave->degree;
    standing.messages = probe->received;
    standing.hops = probe->answer_hops;
    heard_add_standing(&canvass->heard, &standing);
    send_to_children(canvass, WIRE__RIPPLE__STEP__GATHER);
    canvass->plan.algorithm = &wave_convergecast;
    canvass->echo = wave_make(&canvass->plan, echo.id, echo.ports, echo.degree, echo.is_source);
    wave_inherit_tree(&canvass->echo, &echo);
    wave_start(&canvass->echo);
}

static void rest_if_acknowledged(struct canvass *canvass)
{
    struct probe *probe = &canvass->probe;
    if (!probe->engaged || probe->unacknowledged)
        return;
    probe->engaged = false;
    if (canvass->client)
        gather(canvass);
    else
        canvass_send(canvass, probe->waker, canvass_ripple(WIRE__RIPPLE__STEP__ACK), NULL);
}

static void spread(struct canvass *canvass)
{
    canvass->probe.spread = true;
    canvass->probe.unacknowledged += send_to_children(canvass, WIRE__RIPPLE__STEP__GO);
    wake(canvass);
}

void probe_start(struct canvass *canvass)
{
    canvass->probe.start_ms = canvass->all->outbox->now_ms;
    canvass->probe.engaged = true;
    spread(canvass);
    rest_if_acknowledged(canvass);
}

static void take_note(struct canvass *canvass, uint32_t port, uint32_t hops,
                      const struct wave_note *note)
{
    struct probe *probe = &canvass->probe;
    wake(canvass);
    probe->received++;
    probe->hops = MAX(probe->hops, hops);
    probe->wave.learned = false;
    wave_receive(&probe->wave, port, note);
    probe->answer_hops = probe->wave.learned ? probe->hops : probe->answer_hops;
}

static void owe_acknowledgement(struct canvass *canvass, uint32_t port)
{
    if (canvass->probe.engaged)
        canvass_send(canvass, port, canvass_ripple(WIRE__RIPPLE__STEP__ACK), NULL);
    else
        canvass->probe.waker = port;
    canvass->probe.engaged = true;
}

void probe_receive(struct canvass *canvass, uint32_t port, const Wire__Ripple *ripple,
                   const struct wave_note *note)
{
    struct probe *probe = &canvass->probe;
    if (!canvass->echo.done || probe->over)
        return;
    if (ripple->step == WIRE__RIPPLE__STEP__NOTE) {
        take_note(canvass, port, ripple->hops, note);
        owe_acknowledgement(canvass, port);
    } else if (ripple->step == WIRE__RIPPLE__STEP__GO && !probe->spread) {
        spread(canvass);
        owe_acknowledgement(canvass, port);
    } else if (ripple->step == WIRE__RIPPLE__STEP__ACK && probe->unacknowledged) {
        probe->unacknowledged--;
    } else if (ripple->step == WIRE__RIPPLE__STEP__GATHER && probe->spread) {
        gather(canvass);
        return;
    }
    rest_if_acknowledged(canvass);
}
