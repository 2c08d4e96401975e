#include "sim/commands/command.h"

#include "base/units.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 30, FIRST_CODE = 256 };

static bool take_options(int argc, char **argv, const struct sim_option *options, bool *help,
                         struct error *error)
{
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; options[i].name; i++) {
        assert(i < MAX_OPTIONS);
        table[i + 1] =
            (struct option){options[i].name, options[i].given ? no_argument : required_argument,
                            NULL, FIRST_CODE + i};
    }
    const char *counts[MAX_OPTIONS] = {0};
    for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return fail(error, "sim %s %s %s", argv[0],
                        code == '?' ? "does not take" : "needs a value after", argv[optind - 1]);
        if (code == 'h')
            *help = true;
        else if (options[code - FIRST_CODE].value)
            *options[code - FIRST_CODE].value = optarg;
        else if (options[code - FIRST_CODE].count)
            counts[code - FIRST_CODE] = optarg;
        else
            *options[code - FIRST_CODE].given = true;
    }
    bool taken = optind == argc || fail(error, "sim %s does not take %s", argv[0], argv[optind]);
    for (const struct sim_option *row = options; taken && !*help && row->name; row++)
        taken = !row->count || sim_command_count(row->name, counts[row - options], row->least,
                                                 row->most, row->count, error);
    return taken;
}

bool sim_command_parse(int argc, char **argv, const char *usage, const struct sim_option *options,
                       int *status)
{
    bool help = false;
    struct error error;
    const bool taken = take_options(argc, argv, options, &help, &error);
    *status = taken ? 0 : sim_command_misused(argv[0], &error);
    if (taken && help)
        fputs(usage, stdout);
    return taken && !help;
}

bool sim_command_count(const char *name, const char *text, uint64_t least, uint64_t most,
                       uint64_t *count, struct error *error)
{
    return !text || (units_count(text, most, count, error) && *count >= least) ||
           fail(error, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                least, most, text);
}

int sim_command_misused(const char *name, const struct error *error)
{
    fprintf(stderr, "muster: %s; see `muster sim %s --help`\n", error->text, name);
    return SIM_COMMAND_FAILED;
}

int sim_command_fail(const struct error *error)
{
    fprintf(stderr, "muster: %s\n", error->text);
    return SIM_COMMAND_FAILED;
}

void sim_command_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(value);
}

int sim_command_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fputs("muster: cannot write to standard output\n", stderr);
    return SIM_COMMAND_FAILED;
}
