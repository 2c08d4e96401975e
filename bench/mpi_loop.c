/* Prints the microseconds of a small round trip between two ranks, and the MB/s of a stream. */
#include "stopwatch.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { ROUND_TRIPS = 300000, BULK_MESSAGES = 2000 };

static char bytes[BULK_BYTES];

/* Seconds for each message of rank 0. */
static double pass(int rank, int size, int count, int answered)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start_s = stopwatch_s();
    for (int i = 0; i < count * (1 + answered); i++) {
        if (rank == (answered ? i % 2 : 0))
            MPI_Send(bytes, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(bytes, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return (stopwatch_s() - start_s) / count;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    memset(bytes, 1, sizeof bytes);
    pass(rank, SMALL_BYTES, WARM_UP, 1);
    const double round_trip_s = pass(rank, SMALL_BYTES, ROUND_TRIPS, 1);
    pass(rank, BULK_BYTES, BULK_MESSAGES / 5, 0);
    const double bulk_s = pass(rank, BULK_BYTES, BULK_MESSAGES, 0);
    if (rank == 0)
        printf("%.3f %.1f\n", round_trip_s * 1e6, BULK_BYTES / bulk_s / 1e6);
    return MPI_Finalize();
}
