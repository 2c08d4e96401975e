/* <muster/job.h>. A child process plans and runs a new job (job_child.h), and the client library
 * reads one that the pool has (job_reader.h). */
#include <muster/job.h>

#include "api/api.h"
#include "api/job_child.h"
#include "api/job_reader.h"
#include "api/job_task.h"
#include "base/file.h"
#include "host/kernel/descriptor.h"
#include "wire/args.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct muster_job {
    struct job_reader *reader; /* of a job that was opened; else it has a child */
    struct job_result result;
    struct job_child child;
    struct buffer scratch;
    size_t width; /* 0 for a graph */
    uint64_t tasks;
    uint64_t results;
    bool sealed;
    bool over; /* no result will come */
};

/* verb is "run", "submit" or "graph". */
static bool launch(struct job_child *child, const char *verb, const char *const *arguments,
                   size_t width, int input, FILE *messages)
{
    if (width == 0 && strcmp(verb, "graph") != 0)
        return fail(api_error(), "a task needs at least one value");
    const char *const own[] = {"muster", "embedded", verb, "--plain", "-0"};
    struct words argv = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        words_add(&argv, own[i]);
    if (width > 1)
        words_adopt(&argv, alloc_format("-N%zu", width));
    for (; *arguments; arguments++)
        words_add(&argv, *arguments);
    return job_child_start(child, &argv, input, messages);
}

static muster_job *start(const char *verb, const char *const *arguments, size_t width,
                         FILE *messages)
{
    muster_job *job = alloc_zeroed(1, sizeof *job);
    job->width = width;
    if (launch(&job->child, verb, arguments, width, -1, messages))
        return job;
    free(job);
    return NULL;
}

muster_job *muster_job_start(const char *const *arguments, size_t width, FILE *messages)
{
    return start("run", arguments, width, messages);
}

muster_job *muster_job_start_graph(const char *const *arguments, FILE *messages)
{
    return start("graph", arguments, 0, messages);
}

static void pack_task(const char *const *values, size_t width, struct buffer *scratch,
                      struct buffer *frames)
{
    buffer_clear(scratch);
    for (size_t i = 0; i < width; i++)
        args_add(scratch, values[i], strlen(values[i]), i == 0);
    Wire__Task task = WIRE__TASK__INIT;
    task.args = (ProtobufCBinaryData){scratch->size, (uint8_t *)scratch->data};
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.tasks = (Wire__Task *[]){&task};
    offer.n_tasks = 1;
    proto_pack_frame(MESSAGE(OFFER, offer, &offer), frames);
}

static void pack_seal(struct buffer *frames)
{
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.seal = true;
    proto_pack_frame(MESSAGE(OFFER, offer, &offer), frames);
}

static bool takes_task(const muster_job *job, bool of_graph)
{
    if (job->sealed)
        return fail(api_error(), "the job is sealed, so it takes no more tasks");
    return of_graph == !job->width ||
           fail(api_error(), "%s",
                of_graph ? "muster_job_add_task() needs a job from muster_job_start_graph()"
                         : "a graph takes its tasks from muster_job_add_task()");
}

int64_t muster_job_add_task(muster_job *job, const struct muster_task *task)
{
    if (!takes_task(job, true) ||
        !job_task_pack(task, job->tasks + 1, &job->scratch, &job->child.input, api_error()))
        return -1;
    return (int64_t)++job->tasks;
}

int muster_job_add(muster_job *job, const char *const *values)
{
    if (!takes_task(job, false))
        return -1;
    pack_task(values, job->width, &job->scratch, &job->child.input);
    job->tasks++;
    return 0;
}

void muster_job_seal(muster_job *job)
{
    if (!job->sealed)
        pack_seal(&job->child.input);
    job->sealed = true;
}

static void add_output(struct buffer *bytes, const Wire__Output *output)
{
    if (output)
        buffer_add(bytes, output->data.data, output->data.len);
}

/* NULL if the child has no more. */
static const struct muster_result *receive_result(muster_job *job)
{
    for (;;) {
        const Wire__Message *message = job_child_receive(&job->child);
        if (!message)
            return NULL;
        if (message->body_case != WIRE__MESSAGE__BODY_PIECE)
            continue;
        const Wire__Piece *piece = message->piece;
        if (piece->chunk) {
            add_output(&job->result.out, piece->chunk->out);
            add_output(&job->result.err, piece->chunk->err);
        } else if (piece->task && piece->result) {
            add_output(&job->result.out, piece->result->out);
            add_output(&job->result.err, piece->result->err);
            return job_result_finish(&job->result, piece->task, piece->result);
        }
    }
}

const struct muster_result *muster_job_next(muster_job *job)
{
    if (job->over || (!job->sealed && job->results >= job->tasks))
        return NULL;
    job_result_begin(&job->result);
    const struct muster_result *result =
        job->reader ? job_reader_next(job->reader, &job->result) : receive_result(job);
    job->over = !result;
    job->results += !job->over;
    return result;
}

static int close_child(muster_job *job)
{
    const bool garbled = job->child.garbled;
    const bool cut_off = garbled || (!job->over && job->results < job->tasks);
    if (cut_off) {
        kill(job->child.pid, SIGTERM);
        buffer_clear(&job->child.input);
    } else {
        muster_job_seal(job);
    }
    const int status = job_child_finish(&job->child);
    if (garbled)
        error_format(api_error(), "the muster on PATH has sent something other than results");
    else if (cut_off)
        error_format(api_error(), "the job was cancelled, since it was closed early");
    return cut_off ? -1 : status;
}

int muster_job_close(muster_job *job)
{
    if (!job)
        return -1;
    const int status = job->reader ? job_reader_close(job->reader) : close_child(job);
    job_result_free(&job->result);
    buffer_free(&job->scratch);
    free(job);
    return status;
}

/* In a file, so that the job has the whole list even if this program dies. -1 on failure. */
static int write_list(const char *const *values, size_t width, size_t count)
{
    struct buffer list = {0}, scratch = {0};
    for (size_t i = 0; i < count; i++)
        pack_task(values + i * width, width, &scratch, &list);
    pack_seal(&list);
    int fd = descriptor_in_memory("tasks");
    if (fd < 0 || !file_write_all(fd, list.data, list.size) || lseek(fd, 0, SEEK_SET) != 0) {
        error_format_errno(api_error(), "cannot keep the list of tasks");
        file_close(&fd);
    }
    buffer_free(&scratch);
    buffer_free(&list);
    return fd;
}

int64_t muster_job_submit(const char *const *arguments, size_t width, const char *const *values,
                          size_t count, FILE *messages)
{
    const int list = write_list(values, width, count);
    if (list < 0)
        return -1;
    struct job_child child;
    const bool started = launch(&child, "submit", arguments, width, list, messages);
    close(list);
    if (!started)
        return -1;
    const Wire__Message *message = job_child_receive(&child);
    const bool stored = message && message->body_case == WIRE__MESSAGE__BODY_STORED;
    const int64_t number = stored ? (int64_t)message->stored->job : -1;
    if (job_child_finish(&child) < 0)
        return -1;
    if (!stored)
        error_format(api_error(), "muster gave no job's number; see its options");
    return number;
}

muster_job *muster_job_open(int64_t number, FILE *messages)
{
    if (number <= 0) {
        error_format(api_error(), "there is no job %" PRId64 "; they count from 1", number);
        return NULL;
    }
    struct job_reader *reader = job_reader_open((uint64_t)number, messages);
    if (!reader)
        return NULL;
    muster_job *job = alloc_zeroed(1, sizeof *job);
    *job = (struct muster_job){.reader = reader, .sealed = true};
    return job;
}
