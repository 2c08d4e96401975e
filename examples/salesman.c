/* The shortest round trip through N cities, by branch and bound:
 *
 *     muster-example-salesman 32 --pool            all processes prune by the best trip so far
 *     muster-example-salesman 32 --pool alone      each knows only the trips that it has found
 *
 * It prints how many partial trips were tried, which shows the work that sharing saves. */
#include <muster/search.h>
#include <muster/value.h>

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CITIES = 64, MAP_SIDE = 1000, PATIENCE_S = 30 };

struct atlas {
    int cities;
    int distances[MAX_CITIES][MAX_CITIES];
    char bound_name[64]; /* empty if the bound is not shared */
};

/* It starts at city 0. */
struct trip {
    uint64_t unvisited;
    int at, length;
};

struct total {
    uint64_t tried;
    int64_t shortest;
};

static _Atomic int own_best = INT32_MAX;

static void combine(void *into, const void *from)
{
    struct total *total = into;
    const struct total *part = from;
    total->tried += part->tried;
    total->shortest = part->shortest < total->shortest ? part->shortest : total->shortest;
}

/* A process that only helps never returns to main(), so it opens the bound here. */
static muster_bound *shared_bound(const struct atlas *atlas)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static muster_bound *_Atomic bound;
    if (bound != NULL || !atlas->bound_name[0])
        return bound;
    pthread_mutex_lock(&mutex);
    if (bound == NULL)
        bound = muster_bound_open(atlas->bound_name, MUSTER_FALLING, PATIENCE_S);
    if (bound == NULL) {
        fprintf(stderr, "%s\n", muster_error());
        _exit(1);
    }
    pthread_mutex_unlock(&mutex);
    return bound;
}

/* No way home is shorter than a spanning tree of the rest, joined to both ends of the trip. */
static int least_to_finish(const struct atlas *atlas, const struct trip *trip)
{
    int cities[MAX_CITIES], reach[MAX_CITIES], count = 0, out = INT32_MAX, home = INT32_MAX;
    for (uint64_t rest = trip->unvisited; rest; rest &= rest - 1) {
        const int city = cities[count] = __builtin_ctzll(rest);
        reach[count++] = INT32_MAX;
        out = atlas->distances[trip->at][city] < out ? atlas->distances[trip->at][city] : out;
        home = atlas->distances[0][city] < home ? atlas->distances[0][city] : home;
    }
    if (!count)
        return atlas->distances[trip->at][0];
    int length = out + home;
    for (int newest = cities[--count]; count;) {
        int nearest = 0;
        for (int i = 0; i < count; i++) {
            if (atlas->distances[newest][cities[i]] < reach[i])
                reach[i] = atlas->distances[newest][cities[i]];
            nearest = reach[i] < reach[nearest] ? i : nearest;
        }
        length += reach[nearest];
        newest = cities[nearest];
        cities[nearest] = cities[--count];
        reach[nearest] = reach[count];
    }
    return length;
}

/* The nearest city is spawned last, and so is tried first. */
static void branch(muster_subtask *self, const struct atlas *atlas, const struct trip *trip)
{
    const int *distances = atlas->distances[trip->at];
    for (uint64_t left = trip->unvisited; left;) {
        int farthest = __builtin_ctzll(left);
        for (uint64_t rest = left; rest; rest &= rest - 1)
            if (distances[__builtin_ctzll(rest)] > distances[farthest])
                farthest = __builtin_ctzll(rest);
        const uint64_t bit = UINT64_C(1) << farthest;
        left &= ~bit;
        muster_spawn(self, &(struct trip){trip->unvisited & ~bit, farthest,
                                          trip->length + distances[farthest]});
    }
}

static void visit(muster_subtask *self, const void *argument)
{
    const struct trip *trip = argument;
    const struct atlas *atlas = muster_shared(self, NULL);
    muster_bound *bound = shared_bound(atlas);
    const int least = trip->length + least_to_finish(atlas, trip);
    /* A tie goes on: the machine that found the bound may have died, with its total. */
    const bool hopeful = least <= (bound ? muster_bound_peek(bound) : own_best);
    combine(muster_total(self), &(struct total){1, trip->unvisited ? INT64_MAX : least});
    if (hopeful && trip->unvisited)
        branch(self, atlas, trip);
    else if (hopeful && bound)
        muster_bound_offer(bound, least);
    else if (hopeful)
        own_best = least;
}

static void draw(struct atlas *atlas)
{
    unsigned short seed[3] = {1, 2, 3};
    double x[MAX_CITIES], y[MAX_CITIES];
    for (int i = 0; i < atlas->cities; i++) {
        x[i] = erand48(seed) * MAP_SIDE;
        y[i] = erand48(seed) * MAP_SIDE;
        for (int k = 0; k <= i; k++)
            atlas->distances[i][k] = atlas->distances[k][i] = (int)hypot(x[i] - x[k], y[i] - y[k]);
    }
}

int main(int argc, char **argv)
{
    static const struct total nothing = {0, INT64_MAX};
    static const struct muster_reduction reduction = {sizeof nothing, &nothing, combine};
    muster_search *search = muster_search_open(&argc, argv, visit, sizeof(struct trip), &reduction);
    const bool alone = argc == 3 && strcmp(argv[2], "alone") == 0;
    char *rest = "";
    const long cities = argc == 2 || alone ? strtol(argv[1], &rest, 10) : 0;
    if (!search || cities < 2 || cities > MAX_CITIES || *rest) {
        const bool help = search && argc == 2 && strcmp(argv[1], "--help") == 0;
        if (!search)
            fprintf(stderr, "%s\n", muster_error());
        fprintf(help ? stdout : stderr, "Usage: %s N [alone] [OPTION]..., N from 2 to %d\n%s",
                *argv, MAX_CITIES, muster_search_usage());
        muster_search_close(search);
        return help ? 0 : 2;
    }
    static struct atlas atlas;
    atlas.cities = (int)cities;
    draw(&atlas);
    if (!alone)
        snprintf(atlas.bound_name, sizeof atlas.bound_name, "salesman-%jd-%d", (intmax_t)time(NULL),
                 getpid());
    muster_search_share(search, &atlas, sizeof atlas);
    struct total total;
    const struct trip start = {(UINT64_MAX >> (MAX_CITIES - cities)) & ~UINT64_C(1), 0, 0};
    const int outcome = muster_search_run(search, &start, &total);
    if (outcome == MUSTER_SEARCH_COMPLETE)
        printf("shortest %" PRId64 "\ntried %" PRIu64 "\n", total.shortest, total.tried);
    else
        fprintf(stderr, "%s\n", muster_error());
    muster_search_close(search);
    return outcome != MUSTER_SEARCH_COMPLETE;
}
