/* A client makes blocks of numbers and a server adds them up, in each of five ways to cooperate.
 * The client prints the total, which it checks, and the share of its time that it was suspended. */
#include <muster/message.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BLOCKS = 100, NUMBERS = 8192, PIECES = 4, ROUNDS = 20, TIMEOUT_MS = 60000 };

struct block {
    uint64_t numbers[NUMBERS];
};

static muster_group *group;
static muster_port *port;
static struct muster_address server;
static uint64_t total; /* the server's */

static void insist(enum muster_status status)
{
    if (status == MUSTER_OK)
        return;
    fprintf(stderr, "%s\n", muster_error());
    exit(1);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Stands for real work. The client does as much of it as the server. */
static uint64_t digest(const uint64_t *numbers, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (int round = 0; round < ROUNDS; round++)
            number = (number ^ number >> 29) * UINT64_C(0x9e3779b97f4a7c15);
        sum += number;
    }
    return sum;
}

/* A remote procedure call suspends the client until the work is done. */
static muster_request *call(void **block)
{
    insist(
        muster_call(group, server, *block, sizeof(struct block), NULL, &(size_t){0}, TIMEOUT_MS));
    return NULL;
}

static int add_up(void *context, const void *question, size_t size, void *answer, size_t *room)
{
    (void)context, (void)answer;
    *room = 0;
    total += digest(question, size / sizeof(uint64_t));
    return 0;
}

static void serve(void)
{
    insist(muster_serve(port, add_up, NULL, TIMEOUT_MS));
}

/* A rendezvous suspends it until the server has taken the block. */
static muster_request *give(void **block)
{
    insist(muster_give(group, server, *block, sizeof(struct block), TIMEOUT_MS));
    return NULL;
}

static void take(void)
{
    static struct block block;
    insist(muster_take(port, &block, &(size_t){sizeof block}, TIMEOUT_MS));
    total += digest(block.numbers, NUMBERS);
}

/* The client opens its memory, and the server moves pieces in and its answer out. */
static muster_request *open_memory(void **block)
{
    uint32_t pieces = 0;
    struct muster_region regions[] = {{*block, sizeof(struct block), MUSTER_READ, 0},
                                      {&pieces, sizeof pieces, MUSTER_WRITE, 0}};
    insist(muster_send(group, server, regions, 2, TIMEOUT_MS));
    if (pieces != PIECES)
        abort();
    return NULL;
}

static void move(void)
{
    struct muster_message message;
    uint64_t piece[NUMBERS / PIECES];
    uint32_t pieces = 0;
    insist(muster_receive(port, &message, NULL, 0, TIMEOUT_MS));
    for (; pieces * sizeof piece < message.regions[0].size; pieces++) {
        insist(
            muster_movefrom(&message, 0, pieces * sizeof piece, piece, sizeof piece, TIMEOUT_MS));
        total += digest(piece, NUMBERS / PIECES);
    }
    insist(muster_moveto(&message, 1, 0, &pieces, sizeof pieces, TIMEOUT_MS));
    insist(muster_reply(&message, NULL, 0, TIMEOUT_MS));
}

/* A no-wait send hands the block over, and the client goes on with another. */
static muster_request *post(void **block)
{
    return muster_post(group, server, block, sizeof(struct block), TIMEOUT_MS);
}

/* Its server need not wait in the library either. A real one would do other work meanwhile. */
static void check_and_take(void)
{
    while (!muster_check(port) && muster_alive(group, 0))
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    take();
}

/* A remote service request is a procedure call whose result the client asks for later. */
static muster_request *ask(void **block)
{
    static struct muster_region regions[BLOCKS][2];
    static size_t asked;
    struct muster_region *own = regions[asked++];
    own[0] = (struct muster_region){*block, sizeof(struct block), MUSTER_READ, 0};
    own[1].rights = MUSTER_WRITE;
    return muster_ask(group, &server, 1, own, 2, TIMEOUT_MS);
}

static const struct way {
    const char *name;
    muster_request *(*send)(void **block); /* NULL if there is nothing to collect */
    void (*receive)(void);
} ways[] = {
    {"call", call, serve},        {"rendezvous", give, take},
    {"moves", open_memory, move}, {"no-wait", post, check_and_take},
    {"request", ask, serve},
};

static int run_client(const struct way *way)
{
    static struct block blocks[BLOCKS];
    void *rights[BLOCKS];
    muster_request *requests[BLOCKS];
    uint64_t right = 0;
    double computing_s = 0;
    insist(muster_find(group, "server", &server, 1, TIMEOUT_MS));
    const double start_s = now_s();
    for (size_t i = 0; i < BLOCKS; i++) {
        computing_s -= now_s();
        for (size_t k = 0; k < NUMBERS; k++)
            blocks[i].numbers[k] = i * NUMBERS + k;
        right += digest(blocks[i].numbers, NUMBERS);
        computing_s += now_s();
        rights[i] = &blocks[i];
        requests[i] = way->send(&rights[i]);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        if (requests[i])
            insist(muster_collect(requests[i]));
    insist(muster_broadcast(group, 1, &total, sizeof total, TIMEOUT_MS));
    printf("total %016" PRIx64 " suspended %.0f%%\n", total,
           100 * (1 - computing_s / (now_s() - start_s)));
    return total != right;
}

static int run_server(const struct way *way)
{
    port = muster_port_open(group, "server");
    insist(port ? MUSTER_OK : MUSTER_INVALID);
    for (size_t i = 0; i < BLOCKS; i++)
        way->receive();
    insist(muster_broadcast(group, 1, &total, sizeof total, TIMEOUT_MS));
    return 0;
}

int main(int argc, char **argv)
{
    group = muster_group_open(&argc, argv, 2);
    insist(group ? MUSTER_OK : MUSTER_INVALID);
    const struct way *way = NULL;
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++)
        way = strcmp(argv[1], ways[i].name) == 0 ? &ways[i] : way;
    const int helps = argc == 2 && strcmp(argv[1], "--help") == 0;
    int status = helps || muster_member(group) ? 0 : 2;
    if (way && muster_members(group) == 2)
        status = muster_member(group) ? run_server(way) : run_client(way);
    else if (muster_member(group) == 0)
        fprintf(helps ? stdout : stderr,
                "Usage: %s call|rendezvous|moves|no-wait|request [OPTION]..., with 2 members\n%s"
                "Example: %s no-wait\n",
                *argv, muster_group_usage(), *argv);
    muster_group_close(group);
    return status;
}
