/* A job that grows with its results. It adds up the sizes of the files below a directory, with a
 * task for each directory that it finds:
 *
 *     muster-example-submit [--pool] DIRECTORY */
#include <muster/job.h>

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const int pool = argc == 3 && strcmp(argv[1], "--pool") == 0;
    const int help = argc == 2 && strcmp(argv[1], "--help") == 0;
    if (help || argc != 2 + pool) {
        fprintf(help ? stdout : stderr, "Usage: %s [--pool] DIRECTORY\n", argv[0]);
        return help ? 0 : 2;
    }
    const char *arguments[] = {
        "--pool", "find {} -mindepth 1 -maxdepth 1 -type d -printf 'd%p\\0' -o -printf 'f%s\\0'",
        NULL};
    muster_job *job = muster_job_start(arguments + !pool, 1, stderr);
    unsigned long long bytes = 0;
    if (job)
        muster_job_add(job, (const char *[]){argv[argc - 1]});
    for (const struct muster_result *result; job && (result = muster_job_next(job));) {
        fputs(result->err, stderr);
        for (const char *at = result->out; at < result->out + result->out_size;
             at += strlen(at) + 1) {
            if (*at == 'd')
                muster_job_add(job, (const char *[]){at + 1});
            else
                bytes += strtoull(at + 1, NULL, 10);
        }
    }
    const int failures = muster_job_close(job);
    if (failures < 0)
        fprintf(stderr, "%s: %s\n", argv[0], muster_error());
    else
        printf("%llu bytes\n", bytes);
    return failures != 0;
}
