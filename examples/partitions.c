/* A function that spawns subtasks. It counts the ways to write a number as a sum, on two threads:
 *
 *     seq 80 | muster run --cpus 2 --tag --function muster-example-partitions:count */
#include <muster/function.h>
#include <muster/search.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct sum {
    long left;
    long largest_term;
};

static void extend(muster_subtask *self, const void *argument)
{
    const struct sum *sum = argument;
    muster_add(self, &(uint64_t){1}); /* the rest may be all ones */
    for (long term = 2; term <= sum->left && term <= sum->largest_term; term++)
        muster_spawn(self, &(struct sum){sum->left - term, term});
}

static int count(int argc, char **argv)
{
    char *rest = "";
    const long number = argc == 2 ? strtol(argv[1], &rest, 10) : 0;
    if (number < 1 || number > 400 || *rest) {
        fputs("count takes one number, from 1 to 400\n", stderr);
        return 2;
    }
    muster_search *search = muster_search_open(NULL, NULL, extend, sizeof(struct sum), NULL);
    muster_search_set(search, "slots", "2");
    uint64_t ways;
    const int outcome = muster_search_run(search, &(struct sum){number, number}, &ways);
    if (outcome == MUSTER_SEARCH_COMPLETE)
        printf("%" PRIu64 "\n", ways);
    else
        fprintf(stderr, "%s\n", muster_error());
    muster_search_close(search);
    return outcome != MUSTER_SEARCH_COMPLETE;
}

int main(int argc, char **argv)
{
    return muster_offer(&(struct muster_function){"count", count}, 1, argc, argv);
}
