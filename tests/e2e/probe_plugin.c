/* The plug-in of drive.bats. Its job-parts are 10 and 20, whose code is ./code10 and ./code20. The
 * data-parts of the first are the arguments, and those of the second are the first's results. It
 * prints each result behind its ids. $PROBE names a way to misbehave. */
#include <muster/plugin.h>

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST = 10, SECOND = 20, MAX_PARTS = 16, LINE_BYTES = 256 };

static char **arguments;
static int64_t count, job_part_at_hand, next;
static char lines[MAX_PARTS][LINE_BYTES];

static bool should(const char *misbehaviour)
{
    const char *chosen = getenv("PROBE");
    return chosen && strcmp(chosen, misbehaviour) == 0;
}

static bool begin(int argc, char **argv)
{
    arguments = argv + 1;
    count = argc - 1;
    return count <= MAX_PARTS;
}

static int64_t next_job_part(void)
{
    next = 0;
    job_part_at_hand += FIRST;
    return job_part_at_hand <= SECOND ? job_part_at_hand : MUSTER_NO_PART;
}

static const char *code(int64_t job_part)
{
    return job_part == FIRST ? "code10" : "code20";
}

static int64_t next_data_part(int64_t job_part)
{
    (void)job_part;
    return should("repeat") ? 0 : next < count ? next++ : MUSTER_NO_PART;
}

static bool data(int64_t job_part, int64_t data_part, FILE *stream)
{
    return fputs(job_part == FIRST ? arguments[data_part] : lines[data_part], stream) >= 0;
}

static bool result(int64_t job_part, int64_t data_part, uint32_t duplicate, FILE *stream)
{
    if (job_part == SECOND && should("crash"))
        raise(SIGKILL);
    if (should("exit"))
        exit(0);
    char *line = lines[data_part];
    line[fread(line, 1, LINE_BYTES - 1, stream)] = '\0';
    fseek(stream, 0, SEEK_END);
    printf("%" PRId64 " %" PRId64 " %" PRIu32 " %ld %.*s\n", job_part, data_part, duplicate,
           ftell(stream), (int)strcspn(line, "\n"), line);
    return !should("refuse");
}

const struct muster_plugin muster_plugin = {.version = MUSTER_PLUGIN_VERSION,
                                            .begin = begin,
                                            .next_job_part = next_job_part,
                                            .code = code,
                                            .next_data_part = next_data_part,
                                            .data = data,
                                            .result = result};
