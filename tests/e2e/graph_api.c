/* graph_api ARGUMENT...: runs a graph of <muster/job.h> from a script on standard input, and prints
 * what the library gives, for graph_api.bats. A line is `next`, which waits for one result, or a
 * task. That has tabs between its words: any of after=N, cpus=N, mem=N, gpus=N and tries=N, and
 * then `run` with a command or `values` with values. */
#include <muster/job.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 32 };

static void add(muster_job *job, char *line)
{
    const char *words[MAX_WORDS + 1] = {0};
    int64_t after[MAX_WORDS];
    struct muster_task task = {.after = after};
    size_t count = 0;
    for (const char *word; count < MAX_WORDS && (word = strsep(&line, "\t"));) {
        const double number = strchr(word, '=') ? strtod(strchr(word, '=') + 1, NULL) : 0;
        if (task.command || task.values)
            words[count++] = word;
        else if (strcmp(word, "run") == 0)
            task.command = words;
        else if (strcmp(word, "values") == 0)
            task.values = words;
        else if (word[0] == 'a' && task.after_count < MAX_WORDS)
            after[task.after_count++] = (int64_t)number;
        else if (word[0] == 'c')
            task.cpus = number;
        else if (word[0] == 'm')
            task.memory_bytes = (uint64_t)number;
        else if (word[0] == 'g')
            task.gpus = (uint32_t)number;
        else if (word[0] == 't')
            task.tries = (uint32_t)number;
    }
    if (muster_job_add_task(job, &task) < 0)
        printf("refused: %s\n", muster_error());
}

static int print_next(muster_job *job)
{
    const struct muster_result *result = muster_job_next(job);
    if (result)
        printf("%" PRIu64 " %s [%.*s]\n", result->seq,
               result->blocked     ? "blocked"
               : result->exit_code ? "failed"
                                   : "done",
               (int)strcspn(result->out, "\n"), result->out);
    return result != NULL;
}

int main(int argc, char **argv)
{
    (void)argc;
    muster_job *job = muster_job_start_graph((const char *const *)argv + 1, stderr);
    if (!job)
        return 1;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (strcmp(line, "next") == 0)
            print_next(job);
        else
            add(job, line);
    }
    free(line);
    while (print_next(job)) {
    }
    const int status = muster_job_close(job);
    printf("%d%s%s\n", status, status < 0 ? " " : "", status < 0 ? muster_error() : "");
    return 0;
}
