#include "host/sandbox/sandbox.h"

#include "base/file.h"
#include "base/private_directory.h"
#include "host/clock.h"
#include "host/packet.h"
#include "host/process.h"
#include "host/sandbox/sandbox_command.h"
#include "host/sandbox/syscall_filter.h"
#include "wire/proto.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TMP_NAME "tmp"

enum { EXIT_MS = 1000 };

/* NULL if it cannot be made. */
static char *make_unique(const char *parent)
{
    char *path = alloc_format("%s/sandbox-XXXXXX", parent);
    if (mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

static bool make_directories(struct sandbox *sandbox, const Wire__Order *order, const char *spool,
                             struct error *error)
{
    if (!private_directory_restore(spool) || !(sandbox->directory = make_unique(spool)))
        return fail_errno(error, "cannot make a sandbox in %s", spool);
    if (!order->private_directory[0])
        return true;
    char *parent = file_parent(order->private_directory);
    sandbox->staging = make_unique(parent);
    if (!sandbox->staging)
        error_format_errno(error, "cannot make a sandbox in %s", parent);
    free(parent);
    return sandbox->staging;
}

/* It inherits the blocked signals, so only SIGKILL ends it before its init. */
static bool spawn_bubblewrap(struct sandbox *sandbox, const struct sandbox_command *command)
{
    struct words argv = {0}, variables = {0};
    sandbox_command_write(command, &argv);
    for (size_t i = 0; i < command->spec->n_variables; i++)
        words_add(&variables, command->spec->variables[i]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int inherited[] = {command->socket, command->filter, command->environment};
    /* There and back, since under glibc 2.28 a copy onto itself stays closed on exec. */
    for (size_t i = 0; i < COUNT_OF(inherited) && inherited[i] >= 0; i++) {
        posix_spawn_file_actions_adddup2(&actions, inherited[i], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, inherited[i]);
    }
    posix_spawn_file_actions_adddup2(&actions, sandbox->complaints, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, sandbox->complaints, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int code = posix_spawn(&sandbox->pid, argv.items[0], &actions, &attributes, argv.items,
                                 variables.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    words_free(&variables);
    words_free(&argv);
    errno = code;
    return code == 0;
}

static bool start(struct sandbox *sandbox, const Wire__Order *order, const Wire__Sandbox *spec,
                  struct error *error)
{
    char *tmp = alloc_format("%s/" TMP_NAME, sandbox->directory);
    char *home = alloc_format("%s/home", sandbox->directory);
    char *directory = alloc_format("%s/task", sandbox->directory);
    /* Nothing could tell which of a process's calls had left a file. */
    struct sandbox_command command = {.spec = spec,
                                      .tmp = tmp,
                                      .home = home,
                                      .directory = directory,
                                      .directory_is_writable = !order->call,
                                      .staging = sandbox->staging,
                                      .environment = -1,
                                      .filter = -1};
    int sockets[2] = {-1, -1};
    const bool ready =
        mkdir(tmp, 0700) == 0 && mkdir(home, 0700) == 0 &&
        mkdir(directory, command.directory_is_writable ? 0700 : SANDBOX_DIRECTORY_MODE) == 0 &&
        (!order->environment_path[0] ||
         (command.environment = open(order->environment_path, O_RDONLY | O_CLOEXEC)) >= 0) &&
        (command.filter = syscall_filter_open()) >= 0 &&
        (sandbox->complaints = memfd_create("complaints", MFD_CLOEXEC)) >= 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0;
    sandbox->socket = sockets[0];
    command.socket = sockets[1];
    const bool started = (ready && spawn_bubblewrap(sandbox, &command)) ||
                         fail_errno(error, "cannot start %s", spec->bubblewrap);
    file_close(&command.socket);
    file_close(&command.environment);
    file_close(&command.filter);
    free(directory);
    free(home);
    free(tmp);
    return started;
}

struct sandbox *sandbox_open(const Wire__Order *order, const char *spool, struct error *error)
{
    const ProtobufCBinaryData encoding = order->sandbox;
    Wire__Sandbox *spec = proto_unpack(&wire__sandbox__descriptor, encoding.data, encoding.len);
    struct sandbox *sandbox = alloc_zeroed(1, sizeof *sandbox);
    *sandbox = (struct sandbox){
        .socket = -1,
        .complaints = -1,
        .private_fd = -1,
        .job_mark = order->job_mark,
        .encoding = {encoding.len, (uint8_t *)alloc_bytes(encoding.data, encoding.len)},
        .use = spec->use};
    const bool started =
        make_directories(sandbox, order, spool, error) && start(sandbox, order, spec, error);
    const int cause = errno;
    proto_free(spec);
    if (!started)
        sandbox_close(sandbox);
    errno = cause;
    return started ? sandbox : NULL;
}

struct sandbox *sandbox_find(struct deque *idle, const Wire__Order *order)
{
    for (size_t i = idle->count; i-- > 0;) {
        struct sandbox *sandbox = deque_at(idle, i);
        if (sandbox->job_mark == order->job_mark && sandbox->report.reusable &&
            !sandbox->staging == !order->private_directory[0] &&
            proto_same_bytes(sandbox->encoding, order->sandbox)) {
            deque_remove(idle, sandbox);
            return sandbox;
        }
    }
    return NULL;
}

bool sandbox_is_whole(const struct sandbox *sandbox)
{
    char *tmp = alloc_format("%s/" TMP_NAME, sandbox->directory);
    const bool whole = access(tmp, F_OK) == 0 &&
                       (!sandbox->staging || access(sandbox->staging, F_OK) == 0) &&
                       poll(&(struct pollfd){.fd = sandbox->socket}, 1, 0) == 0;
    free(tmp);
    return whole;
}

/* Where the private directory is while the sandbox has it. The caller frees it. */
static char *staged_path(const struct sandbox *sandbox, const char *private_directory)
{
    assert(sandbox->staging);
    return alloc_format("%s/%s", sandbox->staging, basename(private_directory));
}

bool sandbox_bring_in(struct sandbox *sandbox, const Wire__Order *order, struct error *error)
{
    const char *path = order->private_directory;
    assert(!sandbox->private_directory);
    if (!path[0])
        return true;
    char *inside = staged_path(sandbox, path);
    sandbox->private_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (sandbox->private_fd >= 0 && rename(path, inside) == 0)
        sandbox->private_directory = alloc_string(path);
    else
        file_close(&sandbox->private_fd);
    free(inside);
    return sandbox->private_directory || fail_errno(error, "cannot move %s into a sandbox", path);
}

void sandbox_bring_out(struct sandbox *sandbox)
{
    const char *path = sandbox->private_directory;
    if (!path)
        return;
    char *inside = staged_path(sandbox, path);
    chmod(sandbox->staging, 0700);
    fchmod(sandbox->private_fd, 0700);
    struct stat status;
    /* Only out here can the task no longer put a link in its place. */
    if (rename(inside, path) != 0 || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        unlink(path);
        sandbox->report.reusable = false;
    }
    free(inside);
    file_close(&sandbox->private_fd);
    free(sandbox->private_directory);
    sandbox->private_directory = NULL;
}

bool sandbox_spawn(struct sandbox *sandbox, struct spawn *spawn, struct error *error)
{
    struct sandbox_request request;
    memset(&request, 0, sizeof request); /* its padding goes too */
    request.slot = spawn->slot;
    request.idle = spawn->idle;
    request.limits_open_files = spawn->open_files;
    if (spawn->open_files)
        request.open_files = *spawn->open_files;
    snprintf(request.marker, sizeof request.marker, "%s", spawn->marker);
    int fds[COUNT_OF(spawn->descriptors) + 1];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(spawn->descriptors); i++)
        if ((request.attached[i] = spawn->descriptors[i] >= 0))
            fds[count++] = spawn->descriptors[i];
    if ((request.has_cgroup = spawn->cgroup > 0))
        fds[count++] = spawn->cgroup;
    Wire__Order order = *spawn->order;
    order.sandbox.len = order.n_input = 0;
    if (order.environment_path[0])
        order.environment_path = SANDBOX_ENVIRONMENT;
    struct buffer packet = {0};
    buffer_add(&packet, &request, sizeof request);
    proto_pack(&order, &packet);
    /* If it has gone already, the report says why. */
    const bool sent = packet_send_many(sandbox->socket, packet.data, packet.size, fds, count) ||
                      errno == EPIPE || errno == ECONNRESET ||
                      fail_errno(error, "cannot pass the task to its sandbox");
    buffer_free(&packet);
    sandbox->ended = sandbox->report.reusable = false;
    spawn->pid = sandbox->pid;
    return sent;
}

/* The first line of what it printed; false if there is none. */
static bool read_complaint(const struct sandbox *sandbox, char *text, size_t size)
{
    const ssize_t got = pread(sandbox->complaints, text, size - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return text[0];
}

bool sandbox_await(struct sandbox *sandbox, bool wait)
{
    struct sandbox_report *report = &sandbox->report;
    if (sandbox->ended)
        return true;
    ssize_t size;
    do /* That error comes before the report, if the init has exited with a signal unread. */
        size = recv(sandbox->socket, report, sizeof *report, wait ? 0 : MSG_DONTWAIT);
    while (size < 0 && errno == ECONNRESET);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (size != sizeof *report) {
        *report = (struct sandbox_report){.status = W_EXITCODE(0, SIGKILL)};
        if (read_complaint(sandbox, report->text, sizeof report->text))
            report->outcome = SANDBOX_BROKEN;
    }
    report->text[sizeof report->text - 1] = '\0';
    sandbox->ended = true;
    return true;
}

void sandbox_signal(const struct sandbox *sandbox, uint8_t number)
{
    packet_send(sandbox->socket, &number, sizeof number, -1);
}

void sandbox_dismiss(const struct sandbox *sandbox)
{
    shutdown(sandbox->socket, SHUT_WR);
    kill(-sandbox->pid, SIGCONT);
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    if (sandbox->pid) {
        sandbox_dismiss(sandbox);
        process_end_group(sandbox->pid, clock_steady_ms() + EXIT_MS);
    }
    sandbox_bring_out(sandbox);
    char *const directories[] = {sandbox->directory, sandbox->staging};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        if (directories[i])
            file_remove_tree(directories[i]);
        free(directories[i]);
    }
    file_close(&sandbox->socket);
    file_close(&sandbox->complaints);
    free(sandbox->encoding.data);
    free(sandbox);
}

bool sandbox_try(ProtobufCBinaryData encoding, const char *spool, struct error *error)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.sandbox = encoding;
    struct sandbox *sandbox = sandbox_open(&order, spool, error);
    if (!sandbox)
        return false;
    sandbox_dismiss(sandbox);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(sandbox->pid, &status, 0));
    sandbox->pid = 0;
    if (status != 0) {
        char *text = sandbox->report.text;
        error_format(error, "%s",
                     read_complaint(sandbox, text, sizeof sandbox->report.text)
                         ? text
                         : "bubblewrap failed silently");
    }
    sandbox_close(sandbox);
    return status == 0;
}
