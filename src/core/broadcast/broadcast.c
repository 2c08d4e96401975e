#include "core/broadcast/broadcast.h"

#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

/* At the timeout each node kills its command, and from then on passes answers up as they come. So
 * one silent node hides no other, and no depth needs a longer wait than this. */
enum { GRACE_MS = 2000 };

Wire__BroadcastStep broadcast_step_of(Wire__BroadcastStep__Step step)
{
    Wire__BroadcastStep broadcast_step = WIRE__BROADCAST_STEP__INIT;
    broadcast_step.step = step;
    return broadcast_step;
}

void broadcast_send(const struct broadcast *broadcast, uint32_t port,
                    Wire__BroadcastStep broadcast_step, const struct graph_algo_note *note)
{
    if (port == GRAPH_ALGO_NO_PORT || broadcast->lost[port])
        return;
    Wire__Note packed = WIRE__NOTE__INIT;
    if (note) {
        packed = (Wire__Note){packed.base, note->kind,      note->id,   note->value,
                              note->level, note->searching, note->round};
        broadcast_step.note = &packed;
    }
    broadcast_step.id = broadcast->asked->id;
    overlay_tell(broadcast->all->overlay, broadcast->echo.ports[port].neighbour,
                 MESSAGE(BROADCAST_STEP, broadcast_step, &broadcast_step));
}

static void pass_up(struct broadcast *broadcast, Wire__BroadcastStep__Step step,
                    const struct graph_algo_note *note)
{
    Wire__BroadcastStep *broadcast_step = replies_as_step(&broadcast->replies);
    broadcast_step->step = step;
    broadcast_send(broadcast, broadcast->echo.parent, *broadcast_step, note);
    proto_free(broadcast_step);
}

static void send_echo_note(void *context, const struct graph_algo *from, uint32_t port,
                           const struct graph_algo_note *note)
{
    (void)from;
    struct broadcast *broadcast = context;
    Wire__BroadcastStep invitation = broadcast_step_of(WIRE__BROADCAST_STEP__STEP__ECHO);
    invitation.broadcast = broadcast->asked;
    if (note->kind == GRAPH_ALGO_EXPLORE)
        broadcast_send(broadcast, port, invitation, note);
    else
        pass_up(broadcast, WIRE__BROADCAST_STEP__STEP__ECHO, note);
}

static int by_neighbour(const void *left_item, const void *right_item)
{
    const struct graph_algo_port *left = left_item, *right = right_item;
    return left->neighbour < right->neighbour ? -1 : left->neighbour > right->neighbour;
}

struct broadcast *broadcast_open(struct broadcasts *all, const Wire__Broadcast *asked,
                                 uint64_t client)
{
    const struct map *neighbours = &all->overlay->neighbours;
    struct graph_algo_port *ports = alloc_zeroed(neighbours->count + 1, sizeof *ports);
    uint32_t degree = 0;
    size_t cursor = 0;
    for (const struct neighbour *each; (each = map_next(neighbours, &cursor));)
        ports[degree++].neighbour = each->id;
    qsort(ports, degree, sizeof *ports, by_neighbour);

    struct broadcast *broadcast = alloc_zeroed(1, sizeof *broadcast);
    *broadcast = (struct broadcast){
        .all = all,
        .asked = proto_copy(asked),
        .client = client,
        .deadline_ms = all->outbox->now_ms + asked->timeout_ms,
        .plan = {&graph_algo_echo, send_echo_note, .context = broadcast},
        .echo = graph_algo_make(&broadcast->plan, all->outbox->node, ports, degree, client != 0),
        .lost = alloc_zeroed(degree + 1, sizeof(bool))};
    const struct member *own_worker = client ? member_find_own_worker(all->coordinator) : NULL;
    const bool runs = asked->command[0] && !(own_worker && own_worker->state != MEMBER_LOST);
    broadcast->echo.holds_echo = runs;
    graph_algo_start(&broadcast->echo);
    if (runs)
        outbox_emit(all->outbox, &(struct effect){EFFECT_ASK, .ask = {.broadcast = asked->id,
                                                                      .command = asked->command}});
    return broadcast;
}

uint32_t broadcast_port(const struct broadcast *broadcast, uint64_t neighbour)
{
    const struct graph_algo_port *ports = broadcast->echo.ports, key = {.neighbour = neighbour};
    const struct graph_algo_port *port =
        bsearch(&key, ports, broadcast->echo.degree, sizeof key, by_neighbour);
    return port && !broadcast->lost[port - ports] ? (uint32_t)(port - ports) : GRAPH_ALGO_NO_PORT;
}

/* A command's echo goes on without that link. The algorithms of a probe allow no failure. */
void broadcast_lose(struct broadcast *broadcast, uint32_t port)
{
    broadcast->lost[port] = true;
    if (broadcast->asked->command[0])
        graph_algo_receive(&broadcast->echo, port,
                           &(struct graph_algo_note){.kind = GRAPH_ALGO_EXPLORE});
    else
        broadcast->cancelled = true;
}

void broadcast_hear(struct broadcast *broadcast, const Wire__BroadcastStep *broadcast_step)
{
    for (size_t i = 0; i < broadcast_step->n_answers; i++) {
        const Wire__Answer *answer = broadcast_step->answers[i];
        replies_add_answer(&broadcast->replies, answer);
        for (size_t node = 0; node < answer->n_nodes; node++)
            broadcast_retry_account(broadcast, answer->nodes[node]);
    }
    for (size_t i = 0; i < broadcast_step->n_standings; i++)
        replies_add_standing(&broadcast->replies, broadcast_step->standings[i]);
}

void broadcast_receive(struct broadcast *broadcast, uint32_t port,
                       const Wire__BroadcastStep *broadcast_step)
{
    const Wire__Note blank = WIRE__NOTE__INIT,
                     *packed = broadcast_step->note ? broadcast_step->note : &blank;
    const struct graph_algo_note note = {packed->id,    packed->value,         packed->level,
                                         packed->round, (uint8_t)packed->kind, packed->searching};
    broadcast_hear(broadcast, broadcast_step);
    if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__ECHO)
        graph_algo_receive(&broadcast->echo, port, &note);
    else if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__DECLINE)
        broadcast_lose(broadcast, port);
    else if (broadcast_step->step == WIRE__BROADCAST_STEP__STEP__CANCEL)
        broadcast->cancelled = true;
    else if (!broadcast->asked->command[0])
        probe_receive(broadcast, port, broadcast_step, &note);
}

void broadcast_answer(struct broadcast *broadcast, const Wire__Result *result)
{
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.out = result->out ? result->out->data : answer.out;
    answer.err = result->err ? result->err->data : answer.err;
    answer.status = result_status(result);
    answer.trouble = broadcast->overdue ? proto_borrow("timed out") : result->trouble;
    answer.nodes = &broadcast->echo.id;
    answer.n_nodes = 1;
    broadcast->answer = proto_copy(&answer);
    if (broadcast->asked_again)
        broadcast_retry_reply(broadcast->all, broadcast->asked->id, &answer);
    replies_add_answer(&broadcast->replies, &answer);
    graph_algo_release_echo(&broadcast->echo);
}

static void stop_command(const struct broadcast *broadcast)
{
    if (broadcast->echo.holds_echo)
        outbox_emit(broadcast->all->outbox,
                    &(struct effect){EFFECT_UNASK, .broadcast = broadcast->asked->id});
}

static void report(struct broadcast *broadcast, bool whole)
{
    Wire__Findings *findings =
        replies_as_findings(&broadcast->replies, broadcast->all->coordinator);
    findings->elapsed_ms = broadcast->probe.elapsed_ms;
    if (!whole && !broadcast->asked->command[0])
        findings->refusal =
            alloc_string(broadcast->cancelled
                             ? "a link came or went during the probe; try again"
                             : "the probe did not end in time, so a node may be stuck; try again");
    outbox_send(broadcast->all->outbox, broadcast->client, MESSAGE(FINDINGS, findings, findings));
    proto_free(findings);
}

bool broadcast_advance(struct broadcast *broadcast)
{
    struct outbox *outbox = broadcast->all->outbox;
    const bool probes = !broadcast->asked->command[0];
    if (probes && broadcast->client && broadcast->echo.done && !broadcast->probe.spread)
        probe_start(broadcast);
    bool whole = broadcast->echo.done && (!probes || broadcast->probe.over);
    if (!broadcast->overdue && outbox_is_due(outbox, broadcast->deadline_ms)) {
        broadcast->overdue = true;
        broadcast->deadline_ms = outbox->now_ms + GRACE_MS;
        stop_command(broadcast);
    }
    if (broadcast->client && !probes && (whole || broadcast->overdue) &&
        broadcast_retry_advance(broadcast))
        whole = false;
    if (broadcast->overdue && !broadcast->client && broadcast->replies.answers.count)
        pass_up(broadcast, WIRE__BROADCAST_STEP__STEP__LATE, NULL);
    if (!whole && !broadcast->cancelled && !outbox_is_due(outbox, broadcast->deadline_ms))
        return true;
    stop_command(broadcast);
    for (uint32_t port = 0; broadcast->cancelled && port < broadcast->echo.degree; port++)
        broadcast_send(broadcast, port, broadcast_step_of(WIRE__BROADCAST_STEP__STEP__CANCEL),
                       NULL);
    if (broadcast->client)
        report(broadcast, whole);
    return false;
}

void broadcast_free(void *pointer)
{
    struct broadcast *broadcast = pointer;
    proto_free(replies_as_step(&broadcast->replies));
    graph_algo_free(&broadcast->probe.graph_algo);
    free(broadcast->probe.graph_algo.ports);
    free(broadcast->echo.ports);
    free(broadcast->lost);
    proto_free(broadcast->answer);
    map_free(&broadcast->accounted, NULL);
    deque_free(&broadcast->stragglers, free);
    proto_free(broadcast->asked);
    free(broadcast);
}
