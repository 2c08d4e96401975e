/* searcher COUNT: a search over the numbers from 1 to COUNT, steered by the leader's variables.
 * It prints the outcome, how many numbers it met, their sum and the largest.
 *
 *     SLOW=DIR     until DIR/go exists, each number takes 10 ms and adds its process to DIR/met
 *     STOP_AT=N    any multiple of N stops the search
 *     CRASH_AT=N   that number kills its process
 *     FLAT=1       the root spawns every number itself
 *     NEST=1       the subtasks form a chain, and may run within each other
 *     ROUNDS=N     it searches N times, with COUNT doubled each time */
#include <muster/search.h>

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct range {
    uint64_t first, last;
};

struct tally {
    uint64_t count, sum;
    int64_t largest;
};

enum spawning { HALVES, FLAT, NESTED };

/* upgrade.bats resumes a checkpoint of the release, which holds a hash of these very bytes. */
static struct plan {
    uint64_t stop_at, crash_at, spawning;
    char go[512], met[512];
    uint32_t ones[400000]; /* so that the count rests on all of the shared data */
} plan;

static void combine(void *total, const void *part)
{
    struct tally *tally = total;
    const struct tally *more = part;
    tally->count += more->count;
    tally->sum += more->sum;
    if (more->largest > tally->largest)
        tally->largest = more->largest;
}

static void linger(const struct plan *shared)
{
    if (!*shared->go || access(shared->go, F_OK) == 0)
        return;
    const int fd = open(shared->met, O_WRONLY | O_APPEND | O_CREAT, 0600);
    const char *node = getenv("MUSTER_NODE");
    dprintf(fd, "%d %ld %s\n", getpid(), syscall(SYS_gettid), node ? node : "-");
    close(fd);
    usleep(10000);
}

/* Its frame is so large that nesting without a limit would overflow the stack. */
__attribute__((noinline)) static void descend(muster_subtask *self, const struct range *range)
{
    struct range parts[2048];
    parts[0] = (struct range){range->first + 1, range->last};
    parts[1] = (struct range){range->first, range->first};
    muster_spawn_or_run(self, &parts[0]);
    muster_spawn_or_run(self, &parts[1]);
}

static void visit(muster_subtask *self, const void *argument)
{
    const struct range *range = argument;
    size_t size;
    const struct plan *shared = muster_shared(self, &size);
    if (range->first == range->last) {
        const uint64_t number = range->first;
        linger(shared);
        if (number == shared->crash_at || size != sizeof plan)
            raise(SIGKILL);
        const int stops = shared->stop_at && number % shared->stop_at == 0;
        if (stops)
            muster_stop(self);
        muster_add(self, &(struct tally){shared->ones[number * 7919 % 400000], number,
                                         stops ? INT64_MAX : (int64_t)number});
    } else if (shared->spawning == FLAT) {
        for (uint64_t number = range->first; number <= range->last; number++)
            muster_spawn(self, &(struct range){number, number});
    } else if (shared->spawning == NESTED && range->first < range->last) {
        descend(self, range);
    } else if (range->first < range->last) {
        const uint64_t middle = range->first + (range->last - range->first) / 2;
        muster_spawn(self, &(struct range){middle + 1, range->last});
        muster_spawn(self, &(struct range){range->first, middle});
    }
}

static uint64_t number_in(const char *variable, uint64_t usual)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : usual;
}

int main(int argc, char **argv)
{
    const struct muster_reduction reduction = {sizeof(struct tally), &(struct tally){0, 0, -1},
                                               combine};
    muster_search *search =
        muster_search_open(&argc, argv, visit, sizeof(struct range), &reduction);
    plan.stop_at = number_in("STOP_AT", 0);
    plan.crash_at = number_in("CRASH_AT", 0);
    plan.spawning = getenv("FLAT") ? FLAT : getenv("NEST") ? NESTED : HALVES;
    const char *slow = getenv("SLOW");
    if (slow) {
        snprintf(plan.go, sizeof plan.go, "%s/go", slow);
        snprintf(plan.met, sizeof plan.met, "%s/met", slow);
    }
    for (size_t i = 0; i < sizeof plan.ones / sizeof *plan.ones; i++)
        plan.ones[i] = 1;
    muster_search_share(search, &plan, sizeof plan);

    struct range range = {1, argc == 2 ? strtoull(argv[1], NULL, 10) : 0};
    int outcome = MUSTER_SEARCH_COMPLETE;
    for (uint64_t round = number_in("ROUNDS", 1); round && !outcome; round--, range.last *= 2) {
        static const char *const words[] = {"complete", "stopped", "suspended"};
        struct tally tally;
        outcome = muster_search_run(search, &range, &tally);
        if (outcome != MUSTER_SEARCH_FAILED)
            printf("%s %" PRIu64 " %" PRIu64 " %" PRId64 "\n", words[outcome], tally.count,
                   tally.sum, tally.largest);
        if (outcome != MUSTER_SEARCH_COMPLETE)
            fprintf(stderr, "%s\n", muster_error());
    }
    muster_search_close(search);
    return outcome == MUSTER_SEARCH_FAILED;
}
