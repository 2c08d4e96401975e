#include "api/job_child.h"

#include "api/api.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {

    READ_BYTES = 65536,
    STDERR_TAIL_BYTES = 4096,
    ERROR_STATUS = 255,
};

/* Above the standard descriptors, which a program may have closed. */
static int raised(int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return copy;
}

/* Sockets, since a write to one need not raise SIGPIPE. Returns an errno. */
static int open_ends(struct job_child *child, int *far)
{
    for (size_t i = 0; i < 3; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
            return errno;
        child->fds[i] = raised(pair[0]);
        far[i] = raised(pair[1]);
        if (child->fds[i] < 0 || far[i] < 0)
            return EMFILE;
    }
    return 0;
}

static int spawn(struct job_child *child, char *const *argv, const int *far, int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, fd == 0 && input >= 0 ? input : far[fd], fd);
    sigset_t none, needed;
    sigemptyset(&none);
    sigemptyset(&needed);
    sigaddset(&needed, SIGTERM);
    sigaddset(&needed, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &needed);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const int code = posix_spawnp(&child->pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

bool job_child_start(struct job_child *child, struct words *argv, int input, FILE *messages)
{
    *child = (struct job_child){.fds = {-1, -1, -1}, .messages = messages};
    int far[3] = {-1, -1, -1};
    int code = open_ends(child, far);
    if (code == 0)
        code = spawn(child, argv->items, far, input);
    words_free(argv);
    for (size_t i = 0; i < 3; i++) {
        file_close(&far[i]);
        if (code != 0)
            file_close(&child->fds[i]);
    }
    errno = code;
    return code == 0 || fail_errno(api_error(), "cannot start muster, which must be on PATH");
}

static void send_input(struct job_child *child)
{
    const ssize_t sent = send(child->fds[0], child->input.data + child->sent_bytes,
                              child->input.size - child->sent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        file_close(&child->fds[0]);
    child->sent_bytes += (size_t)MAX(sent, 0);
    if (child->sent_bytes >= child->input.size / 2) {
        buffer_drop_front(&child->input, child->sent_bytes);
        child->sent_bytes = 0;
    }
}

static size_t receive(int *fd, struct buffer *bytes)
{
    const ssize_t got = recv(*fd, buffer_reserve(bytes, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        file_close(fd);
    buffer_resize(bytes, bytes->size + (size_t)MAX(got, 0));
    return (size_t)MAX(got, 0);
}

static void read_messages(struct job_child *child)
{
    struct buffer *stderr_tail = &child->stderr_tail;
    const size_t got = receive(&child->fds[2], stderr_tail);
    if (child->messages)
        fwrite(stderr_tail->data + stderr_tail->size - got, 1, got, child->messages);
    if (stderr_tail->size > STDERR_TAIL_BYTES)
        buffer_drop_front(stderr_tail, stderr_tail->size - STDERR_TAIL_BYTES);
}

static void pump(struct job_child *child)
{
    const bool sending = child->input.size > 0;

    struct pollfd watched[] = {{sending ? child->fds[0] : -1, POLLOUT, 0},
                               {child->fds[1], POLLIN, 0},
                               {child->fds[2], POLLIN, 0}};
    if (poll(watched, COUNT_OF(watched), -1) <= 0)
        return;
    if (watched[0].revents)
        send_input(child);
    if (watched[1].revents)
        receive(&child->fds[1], &child->output);
    if (watched[2].revents)
        read_messages(child);
}

const Wire__Message *job_child_receive(struct job_child *child)
{
    struct buffer *output = &child->output;
    for (;; pump(child)) {
        const char *frame = buffer_text(output) + child->read_bytes;
        const size_t unread = output->size - child->read_bytes;
        if (unread >= PROTO_FRAME_HEADER_BYTES &&
            unread - PROTO_FRAME_HEADER_BYTES >= proto_frame_size(frame)) {
            const size_t size = proto_frame_size(frame);
            child->read_bytes += PROTO_FRAME_HEADER_BYTES + size;
            arena_clear(&child->arena);
            const Wire__Message *message = proto_unpack_into(
                &child->arena, &wire__message__descriptor, frame + PROTO_FRAME_HEADER_BYTES, size);
            child->garbled = !message;
            return message;
        }
        if (child->fds[1] < 0)
            return NULL;
        if (child->read_bytes)
            buffer_drop_front(output, child->read_bytes);
        child->read_bytes = 0;
    }
}

static void fail_with_last_message(struct buffer *stderr_tail)
{
    static const char prefix[] = "muster: ";
    while (stderr_tail->size && stderr_tail->data[stderr_tail->size - 1] == '\n')
        buffer_resize(stderr_tail, stderr_tail->size - 1);
    const char *line = strrchr(buffer_text(stderr_tail), '\n');
    line = line ? line + 1 : stderr_tail->data;
    if (text_begins(line, prefix))
        line += strlen(prefix);
    error_format(api_error(), "%s", line);
}

int job_child_finish(struct job_child *child)
{
    while (child->fds[1] >= 0 || child->fds[2] >= 0) {
        buffer_clear(&child->output);
        pump(child);
    }
    file_close(&child->fds[0]);
    int status, result = -1;
    if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
        error_format_errno(api_error(), "cannot learn how muster ended, if SIGCHLD is ignored");
    else if (WIFSIGNALED(status))
        error_format(api_error(), "muster was ended by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) == ERROR_STATUS)
        fail_with_last_message(&child->stderr_tail);
    else
        result = WEXITSTATUS(status);
    arena_free(&child->arena);
    buffer_free(&child->input);
    buffer_free(&child->output);
    buffer_free(&child->stderr_tail);
    return result;
}
