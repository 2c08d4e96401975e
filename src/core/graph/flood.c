/* Flooding, and the two algorithms that flood again whenever they hear something better. */
#include "core/graph/steps.h"

static void start_everywhere(struct wave *wave)
{
    wave_adopt(wave, WAVE_NO_PORT, wave->id, 0);
    wave_explore(wave);
}

static void start_at_source(struct wave *wave)
{
    if (wave->is_source)
        start_everywhere(wave);
}

static void follow(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    wave_adopt(wave, port, note->id, note->level);
    wave_explore(wave);
}

static void start_flood(struct wave *wave)
{
    start_at_source(wave);
    wave->done = wave->is_source;
}

static void follow_first(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    if (!wave->done)
        follow(wave, port, note);
    wave->done = true;
}

static void follow_nearer(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    if (note->level < wave->depth)
        follow(wave, port, note);
}

static void follow_smaller(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    if (note->id < wave->root)
        follow(wave, port, note);
}

const struct wave_algorithm wave_flood = {
    .name = "flood", .start = start_flood, .receive = follow_first};
const struct wave_algorithm wave_synchronizer = {
    .name = "synchronizer", .start = start_flood, .receive = follow_first, .in_rounds = true};
const struct wave_algorithm wave_bellman_ford = {
    .name = "bellman-ford", .start = start_at_source, .receive = follow_nearer};
const struct wave_algorithm wave_min_id = {
    .name = "min-id", .start = start_everywhere, .receive = follow_smaller, .elects = true};
