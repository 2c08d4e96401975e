/* job_api run|early|submit WIDTH ARGUMENT... -- VALUE..., or job_api open JOB:
 * prints what <muster/job.h> gives, for job_api.bats. */
#include <muster/job.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_bytes(const char *bytes, size_t size)
{
    printf(" [");
    for (size_t i = 0; i < size; i++)
        printf(bytes[i] >= ' ' && bytes[i] <= '~' ? "%c" : "<%02x>", (unsigned char)bytes[i]);
    printf("]");
}

static int conclude(int64_t status)
{
    printf("%" PRId64 "%s%s\n", status, status < 0 ? " " : "", status < 0 ? muster_error() : "");
    return 0;
}

static int print_results(muster_job *job, size_t most)
{
    for (const struct muster_result *result; job && most-- && (result = muster_job_next(job));) {
        printf("%" PRIu64 " %s %d %d", result->seq, result->node, result->exit_code,
               result->signal);
        for (const char *const *value = result->values; *value; value++)
            print_bytes(*value, strlen(*value));
        print_bytes(result->out, result->out_size);
        print_bytes(result->err, result->err_size);
        printf("\n");
    }
    return conclude(muster_job_close(job));
}

int main(int argc, char **argv)
{
    const size_t width = strtoul(argv[2], NULL, 10);
    if (strcmp(argv[1], "open") == 0)
        return print_results(muster_job_open((int64_t)width, NULL), SIZE_MAX);
    int split = 3;
    while (strcmp(argv[split], "--") != 0)
        split++;
    argv[split] = NULL;
    const char *const *arguments = (const char *const *)argv + 3;
    const char *const *values = (const char *const *)argv + split + 1;
    const size_t count = (size_t)(argc - split - 1) / width;
    if (strcmp(argv[1], "submit") == 0)
        return conclude(muster_job_submit(arguments, width, values, count, NULL));
    muster_job *job = muster_job_start(arguments, width, NULL);
    for (size_t i = 0; job && i < count; i++)
        muster_job_add(job, values + i * width);
    return print_results(job, strcmp(argv[1], "early") == 0 ? 1 : SIZE_MAX);
}
