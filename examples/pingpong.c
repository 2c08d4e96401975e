/* Two processes pass 64 bytes back and forth, by send, receive and reply. */
#include <muster/message.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES = 64, WARM_UP = 1000, BATCH = 100, TIMEOUT_MS = 30000 };

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Until an empty message comes. */
static int echo(muster_group *group)
{
    muster_port *port = muster_port_open(group, "echo");
    char bytes[BYTES];
    struct muster_region region = {.bytes = bytes, .size = sizeof bytes};
    struct muster_message message;
    do {
        if (!port || muster_receive(port, &message, &region, 1, TIMEOUT_MS) ||
            muster_reply(&message, &region, region.moved > 0, TIMEOUT_MS))
            return 1;
    } while (region.moved);
    return 0;
}

static int volley(muster_group *group, struct muster_address to, long count)
{
    for (long i = 0; i < count; i++) {
        long out[BYTES / sizeof(long)] = {i}, in[BYTES / sizeof(long)];
        struct muster_region regions[] = {{out, sizeof out, MUSTER_READ, 0},
                                          {in, sizeof in, MUSTER_WRITE, 0}};
        if (muster_send(group, to, regions, 2, TIMEOUT_MS))
            return 1;
        if (memcmp(in, out, sizeof in) != 0)
            abort();
    }
    return 0;
}

static int measure(muster_group *group, double seconds)
{
    struct muster_address to;
    if (muster_find(group, "echo", &to, 1, TIMEOUT_MS) || volley(group, to, WARM_UP))
        return 1;
    const double start_s = now_s();
    long count = 0;
    for (; !count || now_s() - start_s < seconds; count += BATCH)
        if (volley(group, to, BATCH))
            return 1;
    printf("round_trip_us %.3f\n", (now_s() - start_s) * 1e6 / (double)count);
    return muster_send(group, to, NULL, 0, TIMEOUT_MS) != MUSTER_OK;
}

int main(int argc, char **argv)
{
    muster_group *group = muster_group_open(&argc, argv, 2);
    char *rest = "";
    const double seconds = argc == 2 ? strtod(argv[1], &rest) : 1;
    int status = 1;
    if (group && (argc > 2 || *rest || !(seconds >= 0) || muster_members(group) != 2)) {
        const int helps = argc == 2 && strcmp(argv[1], "--help") == 0;
        if (muster_member(group) == 0)
            fprintf(helps ? stdout : stderr,
                    "Usage: %s [SECONDS] [OPTION]..., with 2 members\n%sExample: %s 0.5\n", *argv,
                    muster_group_usage(), *argv);
        status = helps || muster_member(group) ? 0 : 2;
    } else if (!group || (status = muster_member(group) ? echo(group) : measure(group, seconds))) {
        fprintf(stderr, "%s\n", muster_error());
    }
    muster_group_close(group);
    return status;
}
