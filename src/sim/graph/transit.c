#include "sim/graph/transit.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <sys/param.h>

/* Larger buckets give their memory back, or each of them could come to hold a peak's worth. */
enum { MAX_IDLE_FLIGHTS = 1 << 18 };

static void place(struct transit *transit, const struct flight *flight)
{
    const uint64_t difference = flight->at_tick ^ transit->now_tick;
    struct transit_bucket *bucket =
        &transit->buckets[difference ? 64 - __builtin_clzll(difference) : 0];
    if (bucket->count == bucket->capacity) {
        bucket->capacity = bucket->capacity * 2 + 16;
        bucket->flights = alloc_resize(bucket->flights, bucket->capacity, sizeof *flight);
    }
    bucket->flights[bucket->count++] = *flight;
}

void transit_add(struct transit *transit, const struct flight *flight)
{
    place(transit, flight);
    transit->count++;
}

static void empty(struct transit_bucket *bucket)
{
    bucket->count = 0;
    if (bucket->capacity <= MAX_IDLE_FLIGHTS)
        return;
    free(bucket->flights);
    *bucket = (struct transit_bucket){0};
}

static void advance(struct transit *transit)
{
    struct transit_bucket *due = transit->buckets, *next = due;
    empty(due);
    transit->taken = 0;
    while (!next->count)
        next++;
    uint64_t soonest = UINT64_MAX, latest = 0;
    for (size_t i = 0; i < next->count; i++) {
        soonest = MIN(soonest, next->flights[i].at_tick);
        latest = MAX(latest, next->flights[i].at_tick);
    }
    transit->now_tick = soonest;
    if (soonest == latest) {
        const struct transit_bucket spare = *due;
        *due = *next;
        *next = spare;
        return;
    }
    for (size_t i = 0; i < next->count; i++)
        place(transit, &next->flights[i]);
    empty(next);
}

const struct flight *transit_take(struct transit *transit)
{
    if (!transit->count)
        return NULL;
    if (transit->taken == transit->buckets[0].count)
        advance(transit);
    transit->count--;
    return &transit->buckets[0].flights[transit->taken++];
}

const struct flight *transit_peek(const struct transit *transit, size_t ahead)
{
    const struct transit_bucket *due = transit->buckets;
    return transit->taken + ahead < due->count ? &due->flights[transit->taken + ahead] : NULL;
}

void transit_free(struct transit *transit)
{
    for (size_t i = 0; i < COUNT_OF(transit->buckets); i++)
        free(transit->buckets[i].flights);
}
