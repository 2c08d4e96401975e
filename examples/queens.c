/* Counts the ways to place N queens so that none attacks another: muster-example-queens 14 */
#include <muster/search.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A bit for each square of the next row: whether it is attacked, and how. */
struct board {
    uint32_t down, left, right;
};

static void place(muster_subtask *self, const void *argument)
{
    const struct board *board = argument;
    const uint32_t row = *(const uint32_t *)muster_shared(self, NULL);
    if (board->down == row)
        muster_add(self, &(uint64_t){1});
    for (uint32_t safe = row & ~(board->down | board->left | board->right); safe;
         safe &= safe - 1) {
        const uint32_t queen = safe & -safe;
        muster_spawn(self, &(struct board){board->down | queen, (board->left | queen) << 1,
                                           (board->right | queen) >> 1});
    }
}

int main(int argc, char **argv)
{
    muster_search *search = muster_search_open(&argc, argv, place, sizeof(struct board), NULL);
    char *rest = "";
    const long size = argc == 2 ? strtol(argv[1], &rest, 10) : 0;
    if (search && (size < 1 || size > 31 || *rest)) {
        const int help = argc == 2 && strcmp(argv[1], "--help") == 0;
        fprintf(help ? stdout : stderr, "Usage: %s N [OPTION]..., N from 1 to 31\n%s", *argv,
                muster_search_usage());
        muster_search_close(search);
        return help ? 0 : 2;
    }
    const uint32_t row = (UINT32_C(1) << (size & 31)) - 1;
    muster_search_share(search, &row, sizeof row);
    uint64_t solutions;
    const int outcome = muster_search_run(search, &(struct board){0}, &solutions);
    if (outcome == MUSTER_SEARCH_COMPLETE)
        printf("solutions %" PRIu64 "\n", solutions);
    else
        fprintf(stderr, "%s\n", muster_error());
    muster_search_close(search);
    return outcome != MUSTER_SEARCH_COMPLETE;
}
