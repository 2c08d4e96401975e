#include "wire/spans.h"

#include "base/alloc.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

const Wire__Span *spans_find(struct spans spans, uint64_t seq)
{
    size_t low = 0, high = spans.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (spans.items[middle]->last < seq)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spans.count ? spans.items[low] : NULL;
}

bool spans_overlap(struct spans spans, uint64_t first, uint64_t count)
{
    const Wire__Span *span = spans_find(spans, first);
    return span && span->first < first + count;
}

/* The last task up to which it stays the same whether a task is in the set. */
static uint64_t find_edge(struct spans spans, uint64_t seq)
{
    const Wire__Span *span = spans_find(spans, seq);
    return !span ? SPANS_LAST : span->first > seq ? span->first - 1 : span->last;
}

struct spans spans_combine(struct spans one, enum spans_operation operation, struct spans other)
{
    struct spans result = {alloc_zeroed(one.count + other.count, sizeof(Wire__Span *)), 0};
    for (uint64_t first = 1, last; first <= SPANS_LAST; first = last + 1) {
        last = MIN(find_edge(one, first), find_edge(other, first));
        const bool in_one = spans_overlap(one, first, 1), in_other = spans_overlap(other, first, 1);
        if (operation == SPANS_UNION ? !in_one && !in_other : !in_one || in_other)
            continue;
        if (!result.count || result.items[result.count - 1]->last + 1 < first) {
            result.items[result.count] = proto_new(&wire__span__descriptor);
            result.items[result.count++]->first = first;
        }
        result.items[result.count - 1]->last = last;
    }
    return result;
}

uint64_t spans_count_tasks(struct spans spans)
{
    uint64_t count = 0;
    for (size_t i = 0; i < spans.count; i++)
        count += spans.items[i]->last - spans.items[i]->first + 1;
    return count;
}

bool spans_check(struct spans spans)
{
    for (size_t i = 0; i < spans.count; i++) {
        const Wire__Span *span = spans.items[i];
        if (span->first <= (i ? spans.items[i - 1]->last + 1 : 0) || span->last < span->first ||
            span->last > SPANS_LAST)
            return false;
    }
    return spans.count <= SPANS_MAX;
}

void spans_free(struct spans *spans)
{
    for (size_t i = 0; i < spans->count; i++)
        proto_free(spans->items[i]);
    free(spans->items);
    *spans = (struct spans){0};
}
