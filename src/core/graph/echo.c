/* Convergecast; flood and echo; and the election in which the smallest id's echo puts out the rest.
 * Each counts the nodes. Two invitations that cross on an edge answer each other. */
#include "core/graph/steps.h"

static void gather(struct wave *wave, uint64_t part)
{
    if (!wave_gather(wave, part))
        return;
    if (!wave->plan->algorithm->elects)
        wave->done = wave->learned = true;
    else if (wave->parent == WAVE_NO_PORT)
        wave_announce(wave, WAVE_NO_PORT, wave->id, 0);
}

void wave_release_echo(struct wave *wave)
{
    if (wave->holds_echo)
        gather(wave, 1);
    wave->holds_echo = false;
}

static void start_convergecast(struct wave *wave)
{
    wave->awaited = 1;
    for (uint32_t port = 0; port < wave->degree; port++)
        wave->awaited += wave->ports[port].edge == WAVE_BRANCH;
    gather(wave, 1);
}

static void take_answer(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    const bool from_child = note->kind == WAVE_ECHO;
    wave->ports[port].edge = from_child ? WAVE_BRANCH : WAVE_SPARE;
    gather(wave, from_child ? note->value : 0);
}

static void join(struct wave *wave, uint32_t parent, uint64_t root, uint32_t depth)
{
    for (uint32_t port = 0; port < wave->degree; port++)
        wave->ports[port].edge = WAVE_UNDECIDED;
    wave_adopt(wave, parent, root, depth);
    wave->sum = 0;
    wave->awaited = wave_explore(wave) + 1;
    if (!wave->holds_echo)
        gather(wave, 1);
}

static void start_echo(struct wave *wave)
{
    if (wave->is_source || wave->plan->algorithm->elects)
        join(wave, WAVE_NO_PORT, wave->id, 0);
}

static void receive_echo(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    if (wave->depth == WAVE_UNREACHED)
        join(wave, port, note->id, note->level);
    else if (port != wave->parent && wave->ports[port].edge == WAVE_UNDECIDED)
        take_answer(wave, port, note);
}

static void receive_rivals(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    if (note->kind == WAVE_ANNOUNCE)
        wave_announce(wave, port, note->id, note->level);
    else if (note->id < wave->root)
        join(wave, port, note->id, note->level);
    else if (note->id == wave->root)
        take_answer(wave, port, note);
}

const struct wave_algorithm wave_convergecast = {.name = "convergecast",
                                                 .start = start_convergecast,
                                                 .receive = take_answer,
                                                 .needs_tree = true};
const struct wave_algorithm wave_echo = {
    .name = "echo", .start = start_echo, .receive = receive_echo};
const struct wave_algorithm wave_extinction = {
    .name = "extinction", .start = start_echo, .receive = receive_rivals, .elects = true};
