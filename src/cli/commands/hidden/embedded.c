/* muster embedded run|submit|graph [OPTION]... COMMAND: the child process of <muster/job.h>, as
 * api/job_child.h describes it. It is `run` or `submit`, with frames in place of text.
 *
 * muster embedded executor FD DIRECTORY [OPTION]... COMMAND is the Python package's. The descriptor
 * and the directory are those of client/executor/executor.h. */
#include "base/background.h"
#include "base/console.h"
#include "base/file.h"
#include "cli/command.h"
#include "client/executor/executor.h"
#include "spec/options/options.h"
#include "wire/args.h"
#include "wire/message.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_BYTES = 65536 };

/* Turns the program's offers into the run's list, so that every option for items applies. */
struct offer_relay {
    int offers_fd;
    int list_fd;
    bool sealed;
};

/* Adds the offer's values to the list, each with a NUL. False if the bytes are no offer. */
static bool take_offer(struct offer_relay *relay, const char *bytes, size_t size,
                       struct buffer *list)
{
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    const Wire__Offer *offer =
        message && message->body_case == WIRE__MESSAGE__BODY_OFFER ? message->offer : NULL;
    for (size_t i = 0; offer && i < offer->n_tasks; i++) {
        struct args rest = {(const char *)offer->tasks[i]->args.data, offer->tasks[i]->args.len};
        for (const char *value; (value = args_next_value(&rest));)
            buffer_add(list, value, strlen(value) + 1);
    }
    const bool taken = offer;
    relay->sealed = taken && offer->seal;
    proto_free(message);
    return taken;
}

/* Takes the whole frames off the front. */
static bool take_frames(struct offer_relay *relay, struct buffer *frames, struct buffer *list)
{
    size_t at = 0;
    while (!relay->sealed && frames->size - at >= PROTO_FRAME_HEADER_BYTES) {
        const size_t size = proto_frame_size(frames->data + at);
        if (frames->size - at - PROTO_FRAME_HEADER_BYTES < size)
            break;
        if (!take_offer(relay, frames->data + at + PROTO_FRAME_HEADER_BYTES, size, list))
            return false;
        at += PROTO_FRAME_HEADER_BYTES + size;
    }
    buffer_drop_front(frames, at);
    return true;
}

static void *relay_offers(void *context)
{
    struct offer_relay *relay = context;
    struct buffer frames = {0}, list = {0};
    for (bool going = true; going && !relay->sealed; buffer_clear(&list)) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            read(relay->offers_fd, buffer_reserve(&frames, READ_BYTES), READ_BYTES));
        if (got > 0)
            buffer_resize(&frames, frames.size + (size_t)got);
        going = got > 0 && take_frames(relay, &frames, &list) &&
                file_write_all(relay->list_fd, list.data, list.size);
    }
    buffer_free(&frames);
    buffer_free(&list);
    /* Not close(), since the guardian is forked with a copy. If the program has died, the run finds
     * that out when it sends its next result. */
    shutdown(relay->list_fd, SHUT_WR);
    return NULL;
}

/* Moves the program's sockets off the standard streams. What the run prints is then dropped. */
static bool take_streams(struct options_drive *drive, struct error *error)
{
    drive->task_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    drive->result_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (drive->task_fd < 0 || drive->result_fd < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0)
        return fail_errno(error, "cannot connect to the program");
    close(null);
    return true;
}

/* The run then reads its list from a socket. A graph needs none, since it reads the offers. */
static bool start_relay(struct offer_relay *relay, int offers_fd, struct error *error)
{
    int list[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, list) != 0 ||
        dup2(list[0], STDIN_FILENO) < 0)
        return fail_errno(error, "cannot connect to the program");
    relay->offers_fd = offers_fd;
    close(list[0]);
    relay->list_fd = list[1];
    pthread_t thread;
    return background_start(&thread, relay_offers, relay, error) && pthread_detach(thread) == 0;
}

static bool check_options(const struct options *options, struct error *error)
{
    if (options->job.open)
        return fail(error, "--open is for `muster submit`; a program has muster_job_start_graph()");
    return (options->action == OPTIONS_RUN && !options->dry_run && !options->results &&
            !options->files && !(options->joblog && strcmp(options->joblog, "-") == 0)) ||
           fail(error, "with these options, muster would print something other than results");
}

static bool prepare_executor(struct executor *executor, struct options *options,
                             struct error *error)
{
    if (!check_options(options, error) || !take_streams(&options->drive, error))
        return false;
    if (fcntl(executor->question_fd, F_SETFD, FD_CLOEXEC) != 0)
        return fail_errno(error, "cannot connect to the program");
    executor->result_fd = options->drive.result_fd;
    options->drive.executor = executor;
    options->job.executor = true;
    options->job.keeps_results = !options->pool;
    options->job.capture = WIRE__JOB__CAPTURE__GROUP;
    options->follows = OPTIONS_FOLLOWS_BYTES;
    if (options->pool || !options->job.name[0])
        return true;
    executor->kept = kept_results_open(options->job.name, executor->directory, error);
    return executor->kept;
}

static int run_executor(size_t count, char *const *argv)
{
    struct executor executor = {.question_fd = (int)strtol(argv[0], NULL, 10),
                                .directory = argv[1]};
    struct error error;
    struct options *options = options_parse_graph(count - 2, argv + 2, &error);
    const int status = options && prepare_executor(&executor, options, &error)
                           ? command_run_quietly(options)
                           : console_fail(&error);
    if (options)
        options_free(options);
    kept_results_close(executor.kept);
    buffer_free(&executor.unsent);
    return status;
}

int command_embedded(size_t count, char *const *argv)
{
    if (count > 2 && strcmp(argv[0], "executor") == 0)
        return run_executor(count - 1, argv + 1);
    static struct offer_relay relay; /* its thread may outlive this call */
    const bool is_graph = count && strcmp(argv[0], "graph") == 0;
    if (!count || (!is_graph && strcmp(argv[0], "run") != 0 && strcmp(argv[0], "submit") != 0)) {
        console_say("`muster embedded` is for programs that use <muster/job.h>");
        return CONSOLE_FAILED;
    }
    struct error error;
    struct options *options =
        (is_graph ? options_parse_graph : options_parse)(count - 1, argv + 1, &error);
    if (!options)
        return console_fail(&error);
    if (!check_options(options, &error) || !take_streams(&options->drive, &error) ||
        (!is_graph && !start_relay(&relay, options->drive.task_fd, &error))) {
        options_free(options);
        return console_fail(&error);
    }
    options->submit = strcmp(argv[0], "submit") == 0;
    options->job.capture = WIRE__JOB__CAPTURE__GROUP;
    return command_run_parsed(options, count - 1, argv + 1);
}
