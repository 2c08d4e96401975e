/* Evolves a cellular automaton's rule for density classification.
 *
 *     muster drive automata.so [-- CELLS GENERATIONS]
 *
 * There are two job-parts of nine data-parts. In the first, nine islands evolve from random rules.
 * In the second, each starts with the winners of all nine. Every score that a node claims is
 * checked here, and the champion is examined on rings that played no part in choosing it. */
#include "automaton.h"

#include <muster/plugin.h>

#include <limits.h>

enum { JOB_PARTS = 2, ISLANDS = 9 };

static unsigned cells = 149, generations = 30;
static char code_path[PATH_MAX];
static int64_t job_parts_given, data_parts_given;
static struct rule winners[JOB_PARTS][ISLANDS], champion;
static unsigned champion_score;

static bool refuse(const char *why)
{
    fprintf(stderr, "automata: %s\n", why);
    return false;
}

static bool begin(int argc, char **argv)
{
    const char *slash = strrchr(argv[0], '/');
    snprintf(code_path, sizeof code_path, "%.*sevolve.c", slash ? (int)(slash + 1 - argv[0]) : 0,
             argv[0]);
    if (argc == 3) {
        cells = cells_parse(argv[1]);
        generations = count_parse(argv[2], UINT32_MAX);
    }
    return ((argc == 1 || argc == 3) && cells && generations) ||
           refuse("the arguments are CELLS, which is odd and from 7 to 999, and GENERATIONS");
}

static int64_t next_job_part(void)
{
    data_parts_given = 0;
    return job_parts_given < JOB_PARTS ? job_parts_given++ : MUSTER_NO_PART;
}

static const char *code(int64_t job_part)
{
    (void)job_part;
    return code_path;
}

static int64_t next_data_part(int64_t job_part)
{
    (void)job_part;
    return data_parts_given < ISLANDS ? data_parts_given++ : MUSTER_NO_PART;
}

static bool data(int64_t job_part, int64_t island, FILE *stream)
{
    fprintf(stream, "%u %u %u\n", (unsigned)(job_part * ISLANDS + island + 1), cells, generations);
    for (unsigned i = 0; job_part > 0 && i < ISLANDS; i++) {
        rule_print(&winners[job_part - 1][i], stream);
        fputc('\n', stream);
    }
    return true;
}

static bool result(int64_t job_part, int64_t island, uint32_t duplicate, FILE *stream)
{
    char digits[RULE_DIGITS + 2], claim[8];
    struct rule rule;
    if (fscanf(stream, "%33s %7s", digits, claim) != 2 || !rule_parse(&rule, digits))
        return refuse("a result is malformed");
    if (duplicate > 0 && memcmp(&rule, &winners[job_part][island], sizeof rule) != 0)
        return refuse("the duplicates of a result differ");
    const unsigned score = rule_examine(&rule, cells, ISLAND_EXAM_SEED);
    if (score != count_parse(claim, EXAM_RINGS))
        return refuse("a rule does not score what its node claims");
    winners[job_part][island] = rule;
    if (score >= champion_score) {
        champion = rule;
        champion_score = score;
    }
    return true;
}

static bool end(void)
{
    fputs("rule ", stdout);
    rule_print(&champion, stdout);
    printf("\ncorrect %u of %d\n", rule_examine(&champion, cells, FINAL_EXAM_SEED), EXAM_RINGS);
    return true;
}

const struct muster_plugin muster_plugin = {.version = MUSTER_PLUGIN_VERSION,
                                            .begin = begin,
                                            .next_job_part = next_job_part,
                                            .code = code,
                                            .next_data_part = next_data_part,
                                            .data = data,
                                            .result = result,
                                            .end = end};
