/* The even and the odd ranks each count a full binary tree of their own, twice. */
#include <muster/search.h>

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>

static void visit(muster_subtask *self, const void *argument)
{
    const int height = *(const int *)argument;
    muster_add(self, muster_shared(self, NULL));
    for (int i = 0; height > 1 && i < 2; i++)
        muster_spawn(self, &(int){height - 1});
}

int main(int argc, char **argv)
{
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    muster_search *search = muster_search_open_mpi(&half, &argc, argv, visit, sizeof(int), NULL);
    const uint64_t weight = rank < 2 ? 1 : 1000; /* only the leaders' counts */
    muster_search_share(search, &weight, sizeof weight);
    uint64_t first = 0, second = 0;
    if (muster_search_run(search, &(int){20 + rank}, &first) ||
        muster_search_run(search, &(int){10 + rank}, &second))
        fprintf(stderr, "%s\n", muster_error());
    muster_search_close(search);
    printf("%d %" PRIu64 " %" PRIu64 "\n", rank, first, second);
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
