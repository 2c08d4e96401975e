#include "protocol/part_window.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LAG_PARTS = PART_WINDOW_PARTS / 4,
    /* So a slow source delays the file by the time of one of its parts in this many. */
    REST_PARTS = 256,
};

struct part {
    struct part_source *source; /* NULL once that is removed */
    void *data;                 /* NULL until it arrives */
};

static struct part *part_at(const struct part_window *window, uint64_t index)
{
    assert(window->first <= index && index < window->asked);
    return deque_at(&window->parts, index - window->first);
}

static void part_free(struct part *part)
{
    if (part->source) {
        part->source->held--;
        part->source->awaited -= !part->data;
    }
    free(part->data);
    free(part);
}

static void forget_from(struct part_window *window, uint64_t index)
{
    for (; window->asked > index; window->asked--)
        part_free(deque_pop_back(&window->parts));
    for (size_t i = 0; i < window->sources.count; i++) {
        struct part_source *source = deque_at(&window->sources, i);
        source->judged_from = source->rests_until = 0;
    }
}

void part_window_reset(struct part_window *window, uint64_t first, uint64_t count)
{
    assert(first <= count);
    forget_from(window, window->first);
    window->first = window->arrived = window->asked = first;
    window->count = count;
}

void part_window_add(struct part_window *window, struct part_source *source)
{
    assert(source->quota > 0 && source->held == 0);
    deque_push_back(&window->sources, source);
}

void part_window_remove(struct part_window *window, struct part_source *source)
{
    uint64_t index = window->first;
    for (; index < window->asked && !part_window_awaits(window, source, index); index++)
        if (part_at(window, index)->source == source)
            part_at(window, index)->source = NULL;
    forget_from(window, index);
    deque_remove(&window->sources, source);
}

static bool rests(const struct part_window *window, const struct part_source *source)
{
    return window->asked < source->rests_until;
}

bool part_window_may_ask(const struct part_window *window, const struct part_source *source)
{
    return window->asked < window->count && source->awaited < source->quota &&
           source->held < PART_WINDOW_PARTS && !rests(window, source);
}

uint64_t part_window_ask(struct part_window *window, struct part_source *source)
{
    assert(part_window_may_ask(window, source));
    struct part *part = alloc_zeroed(1, sizeof *part);
    part->source = source;
    source->awaited++;
    source->held++;
    deque_push_back(&window->parts, part);
    return window->asked++;
}

bool part_window_awaits(const struct part_window *window, const struct part_source *source,
                        uint64_t index)
{
    return index >= window->arrived && index < window->asked &&
           part_at(window, index)->source == source && !part_at(window, index)->data;
}

/* Whether the others have sent all that they were asked for, and much of that waits for it. One of
 * them must be able to go on in its place. */
static bool lags(const struct part_window *window, const struct part_source *source, uint64_t index)
{
    bool has_substitute = false;
    for (size_t i = 0; i < window->sources.count; i++) {
        const struct part_source *other = deque_at(&window->sources, i);
        if (other != source && other->awaited)
            return false;
        has_substitute = has_substitute || (other != source && !rests(window, other));
    }
    return has_substitute && index == window->arrived &&
           window->asked - index - source->awaited >= LAG_PARTS;
}

static void judge(struct part_window *window, struct part_source *source, uint64_t index)
{
    if (index < source->judged_from)
        return;
    if (!lags(window, source, index)) {
        source->quota = MIN(source->quota + 1, (uint32_t)PART_WINDOW_PARTS);
        return;
    }
    source->judged_from = window->asked;
    if (source->quota > 1)
        source->quota /= 2;
    else
        source->rests_until = window->asked + REST_PARTS;
}

void part_window_arrive(struct part_window *window, uint64_t index, void *data)
{
    struct part *part = part_at(window, index);
    assert(data && !part->data);
    judge(window, part->source, index);
    part->data = data;
    part->source->awaited--;
    while (window->arrived < window->asked && part_at(window, window->arrived)->data)
        window->arrived++;
}

void *part_window_data(const struct part_window *window, uint64_t index)
{
    assert(index < window->arrived);
    return part_at(window, index)->data;
}

void part_window_release(struct part_window *window)
{
    assert(window->first < window->arrived);
    part_free(deque_pop_front(&window->parts));
    window->first++;
}

void part_window_free(struct part_window *window)
{
    forget_from(window, window->first);
    deque_free(&window->parts, NULL);
    deque_free(&window->sources, NULL);
}
