/* messenger SCENE...: plays scenes of muster/message.h, and member 0 prints the name of each that
 * went as it should. Member 0 is the client and the last member the server; in a group of one they
 * are two threads. A word that is a path names a directory for signs to the test. */
#include <muster/message.h>
#include <muster/search.h>

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { LONG_MS = 50000, BIG = 3000001, WINDOW = 64, THREADS = 4 };

#define CHECK(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define OK(call) CHECK((call) == MUSTER_OK)

static muster_group *group;
static uint32_t self, members;
static const char *directory = ".";

/* One side's view of a scene: a port of its own, and the other side's. */
struct side {
    muster_port *port;
    struct muster_address other;
};

static _Noreturn void give_up(int line, const char *condition)
{
    fprintf(stderr, "member %u, line %d: not %s (%s)\n", self, line, condition, muster_error());
    _exit(9);
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static char *pattern(size_t size, unsigned seed)
{
    char *bytes = malloc(size + 1);
    CHECK(bytes);
    for (size_t i = 0; i < size && i < 251; i++)
        bytes[i] = (char)(i + seed);
    for (size_t done = 251; done < size; done *= 2)
        memcpy(bytes + done, bytes, done < size - done ? done : size - done);
    return bytes;
}

static bool has_pattern(const void *bytes, size_t size, unsigned seed)
{
    char *right = pattern(size, seed);
    const bool same = memcmp(bytes, right, size) == 0;
    free(right);
    return same;
}

static void signal_other(const struct side *side)
{
    OK(muster_give(group, side->other, NULL, 0, LONG_MS));
}

static void await_other(const struct side *side)
{
    OK(muster_take(side->port, NULL, &(size_t){0}, LONG_MS));
}

static const size_t sizes[] = {0, 1, 4095, 4096, 4097, 65536, BIG};

static void regions_client(const struct side *side)
{
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const size_t size = sizes[i];
        char both[] = "abcd";
        struct muster_region regions[] = {{pattern(size, 1), size, MUSTER_READ, 0},
                                          {pattern(size + 1, 0), size, MUSTER_WRITE, 0},
                                          {both, 4, MUSTER_READ | MUSTER_WRITE, 0}};
        OK(muster_send(group, side->other, regions, 3, LONG_MS));
        CHECK(has_pattern(regions[0].bytes, size, 1) && has_pattern(regions[1].bytes, size, 2));
        CHECK(((char *)regions[1].bytes)[size] == (char)(size % 251) && !strcmp(both, "aXcd"));
        CHECK(regions[0].moved == 0 && regions[1].moved == size && regions[2].moved == 2);
        free(regions[0].bytes);
        free(regions[1].bytes);
    }
    CHECK(muster_give(group, side->other, "ab", 2, LONG_MS) == MUSTER_REFUSED);
    CHECK(muster_give(group, side->other, "ab", 2, LONG_MS) == MUSTER_INVALID);
    CHECK(muster_give(group, (struct muster_address){side->other.member, 9999}, "", 0, LONG_MS) ==
          MUSTER_GONE);
    CHECK(muster_give(group, (struct muster_address){members, 1}, "", 0, 1) == MUSTER_INVALID);
    CHECK(muster_send(group, side->other, NULL, 17, 1) == MUSTER_INVALID);
    signal_other(side);
}

static void regions_server(const struct side *side)
{
    struct muster_message message;
    char text[5] = "";
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const size_t size = sizes[i];
        struct muster_region in = {pattern(size, 0), size, 0, 0};
        OK(muster_receive(side->port, &message, &in, 1, LONG_MS));
        CHECK(message.from == 0 && message.count == 3 && message.regions[1].size == size);
        CHECK(in.moved == size && has_pattern(in.bytes, size, 1));
        CHECK(muster_moveto(&message, 0, 0, "x", 1, LONG_MS) == MUSTER_INVALID);
        CHECK(muster_movefrom(&message, 1, 0, text, 1, LONG_MS) == MUSTER_INVALID);
        CHECK(muster_moveto(&message, 1, size, "x", 1, LONG_MS) == MUSTER_INVALID);
        CHECK(muster_movefrom(&message, 0, SIZE_MAX, text, 2, LONG_MS) == MUSTER_INVALID);
        CHECK(muster_movefrom(&message, 3, 0, text, 0, LONG_MS) == MUSTER_INVALID);
        OK(muster_moveto(&message, 2, 1, "X", 1, LONG_MS));
        OK(muster_movefrom(&message, 2, 1, text, 3, LONG_MS));
        CHECK(!strcmp(text, "Xcd"));
        struct muster_region out = {pattern(size, 2), size, 0, 0};
        OK(muster_reply(&message, &out, 1, LONG_MS));
        CHECK(muster_movefrom(&message, 2, 0, text, 1, LONG_MS) == MUSTER_INVALID);
        free(in.bytes);
        free(out.bytes);
    }
    OK(muster_receive(side->port, &message, NULL, 0, LONG_MS));
    CHECK(muster_reply(&message, &(struct muster_region){text, 1, 0, 0}, 1, 1) == MUSTER_INVALID);
    CHECK(muster_take(side->port, text, &(size_t){1}, LONG_MS) == MUSTER_INVALID);
    await_other(side);
}

/* The deadline doubles until the server has had the message in its hands. */
static void deadline_client(const struct side *side)
{
    struct muster_address nobody;
    CHECK(muster_find(group, "nobody", &nobody, 1, 5) == MUSTER_TIMEOUT);
    char *bytes = pattern(BIG, 1);
    struct muster_region region = {bytes, BIG, MUSTER_READ | MUSTER_WRITE, 0};
    for (uint32_t ms = 5; !muster_check(side->port); ms *= 2)
        CHECK(muster_send(group, side->other, &region, 1, ms) == MUSTER_TIMEOUT);
    await_other(side);
    await_other(side);
    CHECK(has_pattern(bytes, BIG, 1));
    free(bytes);
    signal_other(side);
}

static void deadline_server(const struct side *side)
{
    struct muster_message message;
    OK(muster_receive(side->port, &message, NULL, 0, LONG_MS));
    signal_other(side);
    char *bytes = pattern(BIG, 7);
    CHECK(muster_moveto(&message, 0, 0, bytes, BIG, LONG_MS) == MUSTER_REVOKED);
    CHECK(muster_movefrom(&message, 0, 0, bytes, BIG, LONG_MS) == MUSTER_REVOKED);
    CHECK(muster_reply(&message, NULL, 0, LONG_MS) == MUSTER_REVOKED);
    free(bytes);
    CHECK(muster_receive(side->port, &message, NULL, 0, 0) == MUSTER_TIMEOUT);
    signal_other(side);
    await_other(side);
}

static size_t size_of_post(unsigned number)
{
    return number % 9 ? 4000 : 100000;
}

static void posts_client(const struct side *side)
{
    void *buffers[2 * WINDOW];
    muster_request *requests[2 * WINDOW];
    for (unsigned i = 0; i < 2 * WINDOW; i++) {
        if (i == WINDOW) {
            CHECK(muster_wait_any(requests, WINDOW, 0) == MUSTER_TIMEOUT);
            muster_request *extra = muster_post_copy(group, side->other, "x", 1, 20);
            CHECK(muster_wait_any(&extra, 1, 0) == 0 && muster_collect(extra) == MUSTER_TIMEOUT);
            await_other(side);
        }
        buffers[i] = pattern(size_of_post(i), i);
        requests[i] = muster_post(group, side->other, &buffers[i], size_of_post(i), LONG_MS);
        CHECK(!buffers[i] && !muster_post(group, side->other, &buffers[i], 1, 1));
    }
    for (unsigned i = 0; i < 2 * WINDOW; i++) {
        OK(muster_collect(requests[i]));
        CHECK(has_pattern(buffers[i], size_of_post(i), i));
        free(buffers[i]);
    }
}

static void posts_server(const struct side *side)
{
    while (muster_check(side->port) < WINDOW)
        nap();
    signal_other(side);
    for (unsigned i = 0; i < 2 * WINDOW; i++) {
        size_t size = 100000;
        void *buffer = pattern(size, 0);
        OK(muster_collect(muster_expect(side->port, &buffer, &size, LONG_MS)));
        CHECK(size == size_of_post(i) && has_pattern(buffer, size, i));
        free(buffer);
    }
}

static bool exists(const char *name, bool create)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, create ? "a" : "r");
    if (file && create)
        fprintf(file, "%d\n", getpid());
    return file && fclose(file) == 0;
}

/* The sender stays out of the library, so only its I/O thread can move the bytes. */
static void background_client(const struct side *side)
{
    void *buffer = pattern(BIG, 3);
    muster_request *request = muster_post(group, side->other, &buffer, BIG, LONG_MS);
    while (!muster_check(side->port))
        nap();
    await_other(side);
    OK(muster_collect(request));
    char *kept = buffer;
    request = muster_post(group, side->other, &buffer, 10, LONG_MS);
    await_other(side);
    kept[9]++;
    CHECK(muster_collect(request) == MUSTER_OVERWRITTEN && buffer == kept);
    free(buffer);
}

static void background_server(const struct side *side)
{
    char *bytes = pattern(BIG, 0);
    OK(muster_take(side->port, bytes, &(size_t){BIG}, LONG_MS));
    CHECK(has_pattern(bytes, BIG, 3));
    signal_other(side);
    OK(muster_take(side->port, bytes, &(size_t){BIG}, LONG_MS));
    signal_other(side);
    free(bytes);
}

static int twice(void *context, const void *question, size_t size, void *answer, size_t *room)
{
    (void)context, (void)size;
    *room = sizeof(long);
    *(long *)answer = 2 * *(const long *)question;
    return 0;
}

static void *call_often(void *side)
{
    for (long i = (long)pthread_self() % 9973, last = i + 100, answer; i < last; i++) {
        OK(muster_call(group, ((struct side *)side)->other, &i, sizeof i, &answer,
                       &(size_t){sizeof answer}, LONG_MS));
        CHECK(answer == 2 * i);
    }
    return NULL;
}

static void *serve_often(void *side)
{
    for (int i = 0; i < 100; i++)
        OK(muster_serve(((struct side *)side)->port, twice, NULL, LONG_MS));
    return NULL;
}

static void run_threads(void *(*body)(void *), const struct side *side)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, body, (void *)side));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void threads_client(const struct side *side)
{
    run_threads(call_often, side);
}

static void threads_server(const struct side *side)
{
    run_threads(serve_often, side);
}

static void ask_in_vain(const struct side *side, uint32_t timeout_ms, enum muster_status status)
{
    char text[] = "original";
    struct muster_region region = {text, 8, MUSTER_READ | MUSTER_WRITE, 0};
    CHECK(muster_collect(muster_ask(group, &side->other, 1, &region, 1, timeout_ms)) == status);
    CHECK(!strcmp(text, "original"));
}

static void scribble(const struct side *side, struct muster_message *message)
{
    OK(muster_receive(side->port, message, NULL, 0, LONG_MS));
    OK(muster_moveto(message, 0, 0, "scribble", 8, LONG_MS));
}

static void service_client(const struct side *side)
{
    ask_in_vain(side, LONG_MS, MUSTER_REFUSED);
    char text[] = "original";
    struct muster_region region = {text, 8, MUSTER_READ | MUSTER_WRITE, 0};
    CHECK(
        !muster_ask(group, (struct muster_address[]){side->other, side->other}, 2, &region, 1, 1));
    muster_request *request = muster_ask(group, &side->other, 1, &region, 1, LONG_MS);
    CHECK(muster_wait_any((muster_request *[]){NULL, request}, 2, LONG_MS) == 1);
    CHECK(!strcmp(text, "original") && !muster_collect(request) && !strcmp(text, "scribble"));
    ask_in_vain(side, 10, MUSTER_TIMEOUT);
    await_other(side);
}

static void service_server(const struct side *side)
{
    struct muster_message message;
    scribble(side, &message);
    muster_refuse(&message);
    scribble(side, &message);
    OK(muster_reply(&message, NULL, 0, LONG_MS));
    signal_other(side);
}

static void death_client(const struct side *side)
{
    ask_in_vain(side, LONG_MS, MUSTER_GONE);
    CHECK(muster_give(group, side->other, "", 0, LONG_MS) == MUSTER_GONE);
    CHECK(!muster_alive(group, members - 1));
}

static void death_server(const struct side *side)
{
    struct muster_message message;
    scribble(side, &message);
    raise(SIGKILL);
}

static void frozen_client(const struct side *side)
{
    pid_t server;
    OK(muster_take(side->port, &server, &(size_t){sizeof server}, LONG_MS));
    CHECK(kill(server, SIGSTOP) == 0);
    char *bytes = pattern(4000, 0);
    for (int i = 0; i < 2 * WINDOW; i++)
        CHECK(muster_give(group, side->other, bytes, 4000, 0) == MUSTER_TIMEOUT);
    ask_in_vain(side, 10, MUSTER_TIMEOUT);
    free(bytes);
    CHECK(kill(server, SIGCONT) == 0);
    struct muster_address thawed;
    OK(muster_find(group, "thawed", &thawed, 1, LONG_MS));
    OK(muster_give(group, thawed, "", 0, LONG_MS));
    OK(muster_give(group, side->other, "fresh", 6, LONG_MS));
}

/* What timed out while it was frozen is gone by the time that it looks. */
static void frozen_server(const struct side *side)
{
    muster_port *thawed = muster_port_open(group, "thawed");
    OK(muster_give(group, side->other, &(pid_t){getpid()}, sizeof(pid_t), LONG_MS));
    OK(muster_take(thawed, NULL, &(size_t){0}, LONG_MS));
    char text[6];
    OK(muster_take(side->port, text, &(size_t){sizeof text}, LONG_MS));
    CHECK(!strcmp(text, "fresh"));
}

/* Numbered messages, until the test makes a file. It sees them go on by another. */
static void stream_client(const struct side *side)
{
    char *bytes = pattern(20000, 0);
    exists("client", true);
    for (unsigned number = 0; !exists("stop", false); number++) {
        memcpy(bytes, &number, sizeof number);
        OK(muster_give(group, side->other, bytes, 20000, LONG_MS));
        if (number % 10 == 9)
            exists("progress", true);
        nap();
    }
    signal_other(side);
    free(bytes);
}

static void stream_server(const struct side *side)
{
    char *bytes = pattern(20000, 0);
    exists("server", true);
    for (unsigned number = 0;; number++) {
        size_t size = 20000;
        OK(muster_take(side->port, bytes, &size, LONG_MS));
        if (!size)
            break;
        CHECK(!memcmp(bytes, &number, sizeof number));
    }
    free(bytes);
}

/* A name passes from the server to the client. */
static void moving_client(const struct side *side)
{
    struct muster_address found;
    await_other(side);
    OK(muster_find(group, "wanderer", &found, 1, LONG_MS));
    signal_other(side);
    await_other(side);
    CHECK(muster_give(group, found, "", 0, LONG_MS) == MUSTER_GONE);
    muster_port *port = muster_port_open(group, "wanderer");
    OK(muster_take(port, NULL, &(size_t){0}, LONG_MS));
    exists("moved", true);
}

static void moving_server(const struct side *side)
{
    struct muster_address found;
    muster_port *port = muster_port_open(group, "wanderer");
    signal_other(side);
    await_other(side);
    muster_port_close(port);
    signal_other(side);
    OK(muster_find(group, "wanderer", &found, 1, LONG_MS));
    CHECK(found.member == 0);
    OK(muster_give(group, found, "", 0, LONG_MS));
}

static long count_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 2000 +
           (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 500;
}

/* To poll or to spin through this wait would count 150. */
static void idle(const struct side *side)
{
    struct muster_message message;
    const long before = count_switches();
    CHECK(muster_receive(side->port, &message, NULL, 0, 300) == MUSTER_TIMEOUT);
    CHECK(count_switches() - before < 40);
}

static void collectives(void)
{
    for (uint32_t root = 0; root < members; root++) {
        char *bytes = pattern(70000, self);
        OK(muster_broadcast(group, root, bytes, 70000, LONG_MS));
        CHECK(has_pattern(bytes, 70000, root));
        free(bytes);
    }
    uint64_t sum = self + 1;
    OK(muster_reduce(group, &muster_sum_uint64, &sum, LONG_MS));
    CHECK(sum == members * (members + 1) / 2);
    uint32_t leader;
    OK(muster_elect(group, self < members / 2, &leader, LONG_MS));
    CHECK(leader == members / 2);
    const uint32_t ring[] = {(self + 1) % members, (self + members - 1) % members};
    for (uint32_t round = 0, in[2]; round < 20; round++) {
        OK(muster_round(group, ring, 2, (uint32_t[]){self + round, self + round}, in, 4, LONG_MS));
        CHECK(in[0] == ring[0] + round && in[1] == ring[1] + round);
    }
}

/* After the last member's death. */
static void survivors(void)
{
    uint32_t leader;
    CHECK(muster_reduce(group, &muster_sum_uint64, &(uint64_t){1}, LONG_MS) == MUSTER_GONE);
    CHECK(muster_broadcast(group, members - 1, &leader, 4, LONG_MS) == MUSTER_GONE);
    OK(muster_elect(group, members - self, &leader, LONG_MS));
    CHECK(leader == members - 2);
}

static void restart(void)
{
    if (muster_attempt(group) < 3 && self == members - 1)
        raise(SIGKILL);
    while (muster_attempt(group) < 3)
        pause();
    collectives();
}

/* Member 0 cannot say again what it says as the group starts, until the test thaws it. */
static void early(void)
{
    if (self == 0) {
        CHECK(muster_port_open(group, "early"));
        raise(SIGSTOP);
        return;
    }
    OK(muster_find(group, "early", &(struct muster_address){0}, 1, LONG_MS));
    exists("found", true);
}

/* The last member ends without closing the group. */
static void desertion(void)
{
    collectives();
    if (self == members - 1)
        exit(0);
    while (muster_alive(group, members - 1))
        nap();
}

/* Nobody may read this process's memory, unless the test runs as root. */
static void hide(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static const struct scene {
    const char *name;
    void (*client)(const struct side *side);
    void (*server)(const struct side *side);
    void (*everybody)(void);
} scenes[] = {
    {"regions", regions_client, regions_server, NULL},
    {"deadline", deadline_client, deadline_server, NULL},
    {"posts", posts_client, posts_server, NULL},
    {"background", background_client, background_server, NULL},
    {"threads", threads_client, threads_server, NULL},
    {"service", service_client, service_server, NULL},
    {"death", death_client, death_server, NULL},
    {"frozen", frozen_client, frozen_server, NULL},
    {"stream", stream_client, stream_server, NULL},
    {"moving", moving_client, moving_server, NULL},
    {"idle", idle, idle, NULL},
    {"collectives", NULL, NULL, collectives},
    {"survivors", NULL, NULL, survivors},
    {"restart", NULL, NULL, restart},
    {"early", NULL, NULL, early},
    {"desertion", NULL, NULL, desertion},
    {"hide", NULL, NULL, hide},
};

static void play_side(const struct scene *scene, bool serves)
{
    char names[2][64];
    snprintf(names[0], sizeof names[0], "%s client", scene->name);
    snprintf(names[1], sizeof names[1], "%s server", scene->name);
    struct side side = {.port = muster_port_open(group, names[serves])};
    OK(muster_find(group, names[!serves], &side.other, 1, LONG_MS));
    (serves ? scene->server : scene->client)(&side);
}

static void *play_server(void *scene)
{
    play_side(scene, true);
    return NULL;
}

static void play(const struct scene *scene)
{
    pthread_t thread;
    if (scene->everybody) {
        scene->everybody();
    } else if (members == 1) {
        CHECK(!pthread_create(&thread, NULL, play_server, (void *)scene));
        play_side(scene, false);
        pthread_join(thread, NULL);
    } else if (self == 0 || self == members - 1) {
        play_side(scene, self != 0);
    }
    if (self == 0)
        puts(scene->name);
}

int main(int argc, char **argv)
{
    group = muster_group_open(&argc, argv, 2);
    CHECK(group);
    self = muster_member(group);
    members = muster_members(group);
    for (int i = 1; i < argc; i++) {
        directory = argv[i][0] == '/' ? argv[i] : directory;
        for (size_t k = 0; k < sizeof scenes / sizeof *scenes; k++)
            if (!strcmp(argv[i], scenes[k].name))
                play(&scenes[k]);
    }
    muster_group_close(group);
    return 0;
}
