/* A graph of commands. It compiles each C file, and links the objects once all are there:
 *
 *     muster-example-graph PROGRAM FILE.c... */
#include <muster/job.h>

#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 256, NAME_BYTES = 4096 };

int main(int argc, char **argv)
{
    const int help = argc == 2 && strcmp(argv[1], "--help") == 0;
    if (argc < 3 || argc - 2 > MAX_FILES) {
        fprintf(help ? stdout : stderr, "Usage: %s PROGRAM FILE.c...\n", argv[0]);
        return help ? 0 : 2;
    }
    static char objects[MAX_FILES][NAME_BYTES];
    const char *link[MAX_FILES + 4] = {"cc", "-o", argv[1]};
    int64_t compilations[MAX_FILES];
    const size_t count = (size_t)argc - 2;

    muster_job *job = muster_job_start_graph((const char *[]){NULL}, stderr);
    for (size_t i = 0; job && i < count; i++) {
        snprintf(objects[i], NAME_BYTES, "%s.o", argv[i + 2]);
        link[i + 3] = objects[i];
        const char *compile[] = {"cc", "-c", argv[i + 2], "-o", objects[i], NULL};
        compilations[i] = muster_job_add_task(job, &(struct muster_task){.command = compile});
    }
    if (job)
        muster_job_add_task(job, &(struct muster_task){
                                     .command = link, .after = compilations, .after_count = count});
    for (const struct muster_result *result; job && (result = muster_job_next(job));) {
        const int failed = result->exit_code || result->signal;
        fputs(result->err, stderr);
        printf("%s: %s\n", result->values[2],
               result->blocked ? "blocked"
               : failed        ? "failed"
                               : "done");
    }
    const int failures = muster_job_close(job);
    if (failures < 0)
        fprintf(stderr, "%s: %s\n", argv[0], muster_error());
    return failures != 0;
}
