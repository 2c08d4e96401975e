/* Distributed Dijkstra. In each phase the root tells the deepest nodes to invite their neighbours,
 * and a convergecast counts those that joined. A phase that adds none is the last. */
#include "core/graph/steps.h"

static void open_phase(struct wave *wave, uint32_t level)
{
    wave->sum = 0;
    wave->awaited =
        level == wave->depth
            ? wave_explore(wave)
            : wave_send_on_branches(wave, WAVE_NO_PORT,
                                    (struct wave_note){.kind = WAVE_PHASE, .level = level});
    if (wave->awaited)
        return;
    wave->awaited = 1;
    wave_gather(wave, 0);
    wave->done = wave->is_source;
}

static void gather(struct wave *wave, uint64_t joined)
{
    if (!wave_gather(wave, joined) || !wave->is_source)
        return;
    if (wave->sum)
        open_phase(wave, ++wave->phase);
    else
        wave->done = true;
}

static void start(struct wave *wave)
{
    if (!wave->is_source)
        return;
    wave_adopt(wave, WAVE_NO_PORT, wave->id, 0);
    open_phase(wave, 0);
}

static void answer_invitation(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    const bool joins = wave->depth == WAVE_UNREACHED;
    if (joins)
        wave_adopt(wave, port, note->id, note->level);
    wave_send(wave, port, (struct wave_note){.kind = joins ? WAVE_ACCEPT : WAVE_REJECT});
}

static void receive(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    switch (note->kind) {
    case WAVE_PHASE:
        open_phase(wave, note->level);
        break;
    case WAVE_EXPLORE:
        answer_invitation(wave, port, note);
        break;
    case WAVE_ACCEPT:
        wave->ports[port].edge = WAVE_BRANCH;
        gather(wave, 1);
        break;
    default:
        gather(wave, note->kind == WAVE_ECHO ? note->value : 0);
    }
}

const struct wave_algorithm wave_dijkstra = {
    .name = "dijkstra", .start = start, .receive = receive};
