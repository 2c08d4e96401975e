/* Parses options and prints errors and JSON for the subcommands of `muster sim`, which sim/main.c
 * lists. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

enum { SIM_COMMAND_BROKEN_PROMISE = 1, SIM_COMMAND_FAILED = 255 };

/* Each sets one of given, value and count. One that is not given leaves it as it is. */
struct sim_option {
    const char *name; /* as "json" */
    bool *given;
    const char **value;
    uint64_t *count;
    uint64_t least, most; /* of the count */
};

/* options ends with a zeroed one. False when the command is over, with *status to exit with: the
 * usage was printed, or a mistake was named. */
bool sim_command_parse(int argc, char **argv, const char *usage, const struct sim_option *options,
                       int *status);
/* Reads the value of --name. Without one, *count stays as it is. */
bool sim_command_count(const char *name, const char *text, uint64_t least, uint64_t most,
                       uint64_t *count, struct error *error);

/* Both print the error and give SIM_COMMAND_FAILED. The first also points to the command's help. */
int sim_command_misused(const char *name, const struct error *error);
int sim_command_fail(const struct error *error);
/* Prints one line, and releases the value. */
void sim_command_print_json(json_t *value);
/* Gives the status back, unless standard output has failed. */
int sim_command_finish(int status);

/* argv[0] is the subcommand's name. Each returns an exit status. */
int sim_command_balance(int argc, char **argv);
int sim_command_batch(int argc, char **argv);
int sim_command_chaos(int argc, char **argv);
int sim_command_coordinators(int argc, char **argv);
int sim_command_directory(int argc, char **argv);
int sim_command_graph(int argc, char **argv);
int sim_command_lock(int argc, char **argv);
int sim_command_pool(int argc, char **argv);
int sim_command_lookup(int argc, char **argv);
int sim_command_match(int argc, char **argv);
int sim_command_search(int argc, char **argv);
int sim_command_vote(int argc, char **argv);
