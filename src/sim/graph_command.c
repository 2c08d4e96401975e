/* muster sim flood|echo|bfs|elect: they are a program of their own, built only where igraph is. */
#include "base/sibling.h"
#include "sim/command.h"

int sim_command_graph(int argc, char **argv)
{
    struct error error;
    sibling_exec("muster-sim-graph", (size_t)argc, argv, &error);
    fprintf(stderr, "muster: %s; it is built only where igraph is installed\n", error.text);
    return SIM_COMMAND_FAILED;
}
