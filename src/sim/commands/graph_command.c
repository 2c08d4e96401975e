/* muster sim flood|echo|bfs|elect: they are a program of their own, built only where igraph is. */
#include "base/sibling.h"
#include "sim/commands/command.h"

#include <stdlib.h>

int sim_command_graph(int argc, char **argv)
{
    struct error error;
    /* A large graph is read all over, and huge pages spare it most misses of the TLB. */
    setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
    sibling_exec("muster-sim-graph", (size_t)argc, argv, &error);
    fprintf(stderr, "muster: %s; it is built only where igraph is installed\n", error.text);
    return SIM_COMMAND_FAILED;
}
