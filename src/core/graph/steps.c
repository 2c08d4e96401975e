#include "core/graph/steps.h"

#include "base/alloc.h"

/* Far more than honest neighbours can make a node hold (promise 7). */
enum { MAX_HELD_PER_PORT = 64 };

void wave_send(const struct wave *wave, uint32_t port, struct wave_note note)
{
    if (port != WAVE_NO_PORT)
        wave->plan->send(wave->plan->context, wave, port, &note);
}

uint32_t wave_send_on_branches(const struct wave *wave, uint32_t except, struct wave_note note)
{
    uint32_t count = 0;
    for (uint32_t port = 0; port < wave->degree; port++) {
        if (port != except && wave->ports[port].edge == WAVE_BRANCH) {
            wave_send(wave, port, note);
            count++;
        }
    }
    return count;
}

void wave_adopt(struct wave *wave, uint32_t parent, uint64_t root, uint32_t depth)
{
    wave->parent = parent;
    wave->root = root;
    wave->depth = depth;
    wave->learned = true;
}

uint32_t wave_explore(const struct wave *wave)
{
    const struct wave_note note = {
        .kind = WAVE_EXPLORE, .id = wave->root, .level = wave->depth + 1};
    for (uint32_t port = 0; port < wave->degree; port++)
        if (port != wave->parent)
            wave_send(wave, port, note);
    return wave->degree - (wave->parent != WAVE_NO_PORT);
}

bool wave_gather(struct wave *wave, uint64_t part)
{
    if (!wave->awaited)
        return false;
    wave->sum += part;
    if (--wave->awaited)
        return false;
    wave_send(wave, wave->parent,
              (struct wave_note){.kind = WAVE_ECHO, .id = wave->root, .value = wave->sum});
    return true;
}

void wave_announce(struct wave *wave, uint32_t from, uint64_t leader, uint32_t depth)
{
    if (wave->done)
        return;
    wave_adopt(wave, from, leader, depth);
    wave->done = true;
    wave_send_on_branches(
        wave, from, (struct wave_note){.kind = WAVE_ANNOUNCE, .id = leader, .level = depth + 1});
}

void wave_hold(const struct wave *wave, struct wave_waiting *list, uint32_t port,
               const struct wave_note *note)
{
    if (list->count / MAX_HELD_PER_PORT >= wave->degree)
        return;
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 2;
        list->items = alloc_resize(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count] = (struct wave_held){*note, port, list->count};
    list->count++;
}
