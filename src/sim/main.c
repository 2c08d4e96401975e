/* This is muster-sim, which `muster sim` executes. It picks the subcommand. */
#include "sim/commands/command.h"

#include <stdio.h>
#include <string.h>

static const struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"flood", sim_command_graph, "flood a message through a graph"},
    {"echo", sim_command_graph, "count a graph's nodes by flood and echo"},
    {"bfs", sim_command_graph, "build a breadth-first tree of a graph"},
    {"elect", sim_command_graph, "elect a leader in a graph"},
    {"balance", sim_command_balance, "compare the policies of work stealing"},
    {"match", sim_command_match, "count the messages of match-making, against its lower bound"},
    {"lookup", sim_command_lookup, "count the messages of the pool's directory"},
    {"directory", sim_command_directory, "change the directory's shapes under random faults"},
    {"batch", sim_command_batch, "say how long a past job would take on N machines"},
    {"chaos", sim_command_chaos, "run pools under random faults, and check Muster's promises"},
    {"coordinators", sim_command_coordinators, "run three coordinators under random faults"},
    {"lock", sim_command_lock, "count the messages of a lock, and of a value's reads and writes"},
    {"pool", sim_command_pool, "run a job on thousands of nodes that come and go"},
    {"search", sim_command_search, "run searches in a pool under random faults"},
    {"vote", sim_command_vote, "count the errors and the work of --agree among faulty nodes"},
};

static int print_usage(void)
{
    puts("Usage: muster sim SIMULATION [OPTION...]\n\n"
         "Runs Muster's own protocols on many nodes in one thread, on virtual time.\n");
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        printf("  %-12s %s\n", subcommands[i].name, subcommands[i].summary);
    puts("\nEach has its own --help.\n\nExample: muster sim chaos --seeds 1..1000");
    return 0;
}

static int dispatch(int argc, char **argv)
{
    const char *name = argc ? argv[0] : "";
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return print_usage();
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return subcommands[i].run(argc, argv);
    fputs("muster: sim first needs the name of a simulation:", stderr);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(stderr, "%s %s", i ? "," : "", subcommands[i].name);
    fputs("; see `muster sim --help`\n", stderr);
    return SIM_COMMAND_FAILED;
}

int main(int argc, char **argv)
{
    return sim_command_finish(dispatch(argc - 1, argv + 1));
}
