#include "core/broadcast/broadcast.h"

#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

/* At the timeout each node kills its command, and from then on passes answers up as they come. So
 * one silent node hides no other, and no depth needs a longer wait than this. */
enum { GRACE_MS = 2000 };

Wire__Ripple canvass_ripple(Wire__Ripple__Step step)
{
    Wire__Ripple ripple = WIRE__RIPPLE__INIT;
    ripple.step = step;
    return ripple;
}

void canvass_send(const struct canvass *canvass, uint32_t port, Wire__Ripple ripple,
                  const struct wave_note *note)
{
    if (port == WAVE_NO_PORT || canvass->lost[port])
        return;
    Wire__Note packed = WIRE__NOTE__INIT;
    if (note) {
        packed = (Wire__Note){packed.base, note->kind,  note->id,
                              note->value, note->level, note->searching};
        ripple.note = &packed;
    }
    ripple.id = canvass->asked->id;
    overlay_tell(canvass->all->overlay, canvass->echo.ports[port].neighbour,
                 MESSAGE(RIPPLE, ripple, &ripple));
}

static void pass_up(struct canvass *canvass, Wire__Ripple__Step step, const struct wave_note *note)
{
    Wire__Ripple *ripple = heard_as_ripple(&canvass->heard);
    ripple->step = step;
    canvass_send(canvass, canvass->echo.parent, *ripple, note);
    proto_free(ripple);
}

static void send_echo_note(void *context, const struct wave *from, uint32_t port,
                           const struct wave_note *note)
{
    (void)from;
    struct canvass *canvass = context;
    Wire__Ripple invitation = canvass_ripple(WIRE__RIPPLE__STEP__ECHO);
    invitation.canvass = canvass->asked;
    if (note->kind == WAVE_EXPLORE)
        canvass_send(canvass, port, invitation, note);
    else
        pass_up(canvass, WIRE__RIPPLE__STEP__ECHO, note);
}

static int by_neighbour(const void *left_item, const void *right_item)
{
    const struct wave_port *left = left_item, *right = right_item;
    return left->neighbour < right->neighbour ? -1 : left->neighbour > right->neighbour;
}

struct canvass *canvass_open(struct canvasses *all, const Wire__Canvass *asked, uint64_t client)
{
    const struct map *neighbours = &all->overlay->neighbours;
    struct wave_port *ports = alloc_zeroed(neighbours->count + 1, sizeof *ports);
    uint32_t degree = 0;
    size_t cursor = 0;
    for (const struct neighbour *each; (each = map_next(neighbours, &cursor));)
        ports[degree++].neighbour = each->id;
    qsort(ports, degree, sizeof *ports, by_neighbour);

    struct canvass *canvass = alloc_zeroed(1, sizeof *canvass);
    *canvass = (struct canvass){
        .all = all,
        .asked = proto_copy(asked),
        .client = client,
        .deadline_ms = all->outbox->now_ms + asked->timeout_ms,
        .plan = {&wave_echo, send_echo_note, canvass},
        .echo = wave_make(&canvass->plan, all->outbox->node, ports, degree, client != 0),
        .lost = alloc_zeroed(degree + 1, sizeof(bool))};
    canvass->echo.holds_echo = asked->command[0];
    wave_start(&canvass->echo);
    if (asked->command[0])
        outbox_emit(all->outbox,
                    &(struct effect){EFFECT_ASK, .job = asked->id, .text = asked->command});
    return canvass;
}

uint32_t canvass_port(const struct canvass *canvass, uint64_t neighbour)
{
    const struct wave_port *ports = canvass->echo.ports, key = {.neighbour = neighbour};
    const struct wave_port *port =
        bsearch(&key, ports, canvass->echo.degree, sizeof key, by_neighbour);
    return port && !canvass->lost[port - ports] ? (uint32_t)(port - ports) : WAVE_NO_PORT;
}

/* A command's echo goes on without that link. The algorithms of a probe allow no failure. */
void canvass_lose(struct canvass *canvass, uint32_t port)
{
    canvass->lost[port] = true;
    if (canvass->asked->command[0])
        wave_receive(&canvass->echo, port, &(struct wave_note){.kind = WAVE_EXPLORE});
    else
        canvass->cancelled = true;
}

void canvass_hear(struct canvass *canvass, const Wire__Ripple *ripple)
{
    for (size_t i = 0; i < ripple->n_answers; i++) {
        const Wire__Answer *answer = ripple->answers[i];
        heard_add_answer(&canvass->heard, answer);
        for (size_t node = 0; node < answer->n_nodes; node++)
            chase_account(canvass, answer->nodes[node]);
    }
    for (size_t i = 0; i < ripple->n_standings; i++)
        heard_add_standing(&canvass->heard, ripple->standings[i]);
}

void canvass_receive(struct canvass *canvass, uint32_t port, const Wire__Ripple *ripple)
{
    const Wire__Note blank = WIRE__NOTE__INIT, *packed = ripple->note ? ripple->note : &blank;
    const struct wave_note note = {packed->id, packed->value, packed->level, (uint8_t)packed->kind,
                                   packed->searching};
    canvass_hear(canvass, ripple);
    if (ripple->step == WIRE__RIPPLE__STEP__ECHO)
        wave_receive(&canvass->echo, port, &note);
    else if (ripple->step == WIRE__RIPPLE__STEP__DECLINE)
        canvass_lose(canvass, port);
    else if (ripple->step == WIRE__RIPPLE__STEP__CANCEL)
        canvass->cancelled = true;
    else if (!canvass->asked->command[0])
        probe_receive(canvass, port, ripple, &note);
}

void canvass_answer(struct canvass *canvass, const Wire__Result *result)
{
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.out = result->out ? result->out->data : answer.out;
    answer.err = result->err ? result->err->data : answer.err;
    answer.status = result_status(result);
    answer.trouble = canvass->overdue ? proto_borrow("timed out") : result->trouble;
    answer.nodes = &canvass->echo.id;
    answer.n_nodes = 1;
    canvass->answer = proto_copy(&answer);
    if (canvass->chased)
        chase_reply(canvass->all, canvass->asked->id, &answer);
    heard_add_answer(&canvass->heard, &answer);
    wave_release_echo(&canvass->echo);
}

static void stop_command(const struct canvass *canvass)
{
    if (canvass->echo.holds_echo)
        outbox_emit(canvass->all->outbox,
                    &(struct effect){EFFECT_UNASK, .job = canvass->asked->id});
}

static void report(struct canvass *canvass, bool whole)
{
    Wire__Findings *findings = heard_as_findings(&canvass->heard, canvass->all->batch);
    findings->elapsed_ms = canvass->probe.elapsed_ms;
    if (!whole && !canvass->asked->command[0])
        findings->refusal =
            alloc_string(canvass->cancelled
                             ? "a link came or went during the probe; try again"
                             : "the probe did not end in time, so a node may be stuck; try again");
    outbox_send(canvass->all->outbox, canvass->client, MESSAGE(FINDINGS, findings, findings));
    proto_free(findings);
}

bool canvass_advance(struct canvass *canvass)
{
    struct outbox *outbox = canvass->all->outbox;
    const bool probes = !canvass->asked->command[0];
    if (probes && canvass->client && canvass->echo.done && !canvass->probe.spread)
        probe_start(canvass);
    bool whole = canvass->echo.done && (!probes || canvass->probe.over);
    if (!canvass->overdue && outbox_is_due(outbox, canvass->deadline_ms)) {
        canvass->overdue = true;
        canvass->deadline_ms = outbox->now_ms + GRACE_MS;
        stop_command(canvass);
    }
    if (canvass->client && !probes && (whole || canvass->overdue) && chase_advance(canvass))
        whole = false;
    if (canvass->overdue && !canvass->client && canvass->heard.answers.count)
        pass_up(canvass, WIRE__RIPPLE__STEP__LATE, NULL);
    if (!whole && !canvass->cancelled && !outbox_is_due(outbox, canvass->deadline_ms))
        return true;
    stop_command(canvass);
    for (uint32_t port = 0; canvass->cancelled && port < canvass->echo.degree; port++)
        canvass_send(canvass, port, canvass_ripple(WIRE__RIPPLE__STEP__CANCEL), NULL);
    if (canvass->client)
        report(canvass, whole);
    return false;
}

void canvass_free(void *pointer)
{
    struct canvass *canvass = pointer;
    proto_free(heard_as_ripple(&canvass->heard));
    wave_free(&canvass->probe.wave);
    free(canvass->probe.wave.ports);
    free(canvass->echo.ports);
    free(canvass->lost);
    proto_free(canvass->answer);
    map_free(&canvass->accounted, NULL);
    deque_free(&canvass->stragglers, free);
    proto_free(canvass->asked);
    free(canvass);
}
