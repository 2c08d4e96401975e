/* message_loop bulk|overlap|copy SECONDS [OPTION]...: figures of muster/message.h, for two members.
 */
#include "stopwatch.h"

#include <muster/message.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_MS = 60000, DEPTH = 4, MAX_BYTES = 4 << 20, HALO_BYTES = 8192, STEPS = 20 };

static muster_group *group;
static muster_port *port;
static struct muster_address other;
static void *buffers[2];

static void insist(enum muster_status status)
{
    if (status == MUSTER_OK)
        return;
    fprintf(stderr, "%s\n", muster_error());
    exit(1);
}

/* Takes messages until an empty one. */
static void drain(void)
{
    for (size_t size = 1; size;) {
        size = MAX_BYTES;
        insist(muster_take(port, buffers[0], &size, TIMEOUT_MS));
    }
}

/* Seconds for a message, with up to depth of them under way, all from one buffer. */
static double stream(size_t size, size_t depth, double seconds)
{
    muster_request *requests[DEPTH] = {0};
    void *rights[DEPTH];
    const double start_s = stopwatch_s();
    size_t count = 0;
    for (; stopwatch_s() - start_s < seconds; count++) {
        const size_t slot = count % depth;
        if (requests[slot])
            insist(muster_collect(requests[slot]));
        rights[slot] = buffers[0];
        requests[slot] = muster_post(group, other, &rights[slot], size, TIMEOUT_MS);
    }
    for (size_t slot = 0; slot < depth && requests[slot]; slot++)
        insist(muster_collect(requests[slot]));
    return (stopwatch_s() - start_s) / (double)count;
}

/* Seconds for a step of a producer that has one buffer, and fills it anew for each message. With a
 * copy it can do so at once; having handed it over, it must wait to get it back. */
static double produce(size_t size, int copies, double seconds)
{
    muster_request *requests[DEPTH] = {0};
    const double start_s = stopwatch_s();
    size_t count = 0;
    for (; stopwatch_s() - start_s < seconds; count++) {
        muster_request **request = &requests[copies ? count % DEPTH : 0];
        if (*request)
            insist(muster_collect(*request));
        memset(buffers[0], (int)count, size);
        *request = copies ? muster_post_copy(group, other, buffers[0], size, TIMEOUT_MS)
                          : muster_post(group, other, &buffers[0], size, TIMEOUT_MS);
    }
    for (size_t slot = 0; slot < DEPTH && requests[slot]; slot++)
        insist(muster_collect(requests[slot]));
    return (stopwatch_s() - start_s) / (double)count;
}

static double cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By this thread's own time, since the speed of a loop varies too much to calibrate one. */
static void compute(double seconds)
{
    for (const double end_s = cpu_s() + seconds; cpu_s() < end_s;)
        for (volatile int i = 0; i < 10000; i++) {
        }
}

/* Seconds for a step in which the members swap halos, and compute meanwhile. */
static double swap_halos(double computing_s)
{
    const double start_s = stopwatch_s();
    for (int step = 0; step < STEPS; step++) {
        size_t size = HALO_BYTES;
        muster_request *in = muster_expect(port, &buffers[0], &size, TIMEOUT_MS);
        muster_request *out = muster_post(group, other, &buffers[1], HALO_BYTES, TIMEOUT_MS);
        compute(computing_s);
        insist(muster_collect(in));
        insist(muster_collect(out));
    }
    return (stopwatch_s() - start_s) / STEPS;
}

static void overlap(void)
{
    swap_halos(0);
    const double talking_s = swap_halos(0), both_s = swap_halos(talking_s);
    if (muster_member(group) == 0)
        printf("%.1f\n", 100 * (2 * talking_s - both_s) / talking_s);
}

int main(int argc, char **argv)
{
    group = muster_group_open(&argc, argv, 2);
    if (!group || argc != 3)
        insist(MUSTER_INVALID);
    const double seconds = strtod(argv[2], NULL);
    const uint32_t self = muster_member(group);
    port = muster_port_open(group, self ? "1" : "0");
    insist(muster_find(group, self ? "0" : "1", &other, 1, TIMEOUT_MS));
    static char memory[2][MAX_BYTES];
    for (size_t i = 0; i < 2; i++)
        buffers[i] = memset(memory[i], 1, MAX_BYTES);
    if (strcmp(argv[1], "overlap") == 0) {
        overlap();
    } else if (self) {
        drain();
    } else {
        stream(BULK_BYTES, DEPTH, seconds / 5);
        if (strcmp(argv[1], "bulk") == 0)
            printf("%.1f\n", BULK_BYTES / stream(BULK_BYTES, DEPTH, seconds) / 1e6);
        for (size_t size = 64; strcmp(argv[1], "copy") == 0 && size <= MAX_BYTES; size *= 4) {
            const double copying_s = produce(size, 1, seconds);
            printf("%zu %.2f %.2f\n", size, copying_s * 1e6, produce(size, 0, seconds) * 1e6);
        }
        insist(muster_give(group, other, NULL, 0, TIMEOUT_MS));
    }
    muster_group_close(group);
    return 0;
}
