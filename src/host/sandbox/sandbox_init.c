#include "host/sandbox/sandbox_init.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/guardian/guardian.h"
#include "host/guardian/spawn.h"
#include "host/kernel/descriptor.h"
#include "host/packet.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOCKET_FD = SANDBOX_ENVIRONMENT_FD - 1, GRACE_MS = 200, ARGUMENT_COUNT = 4 };

struct sandbox_init {
    Wire__Sandbox__Use use;
    int exits;      /* readable when a child has ended */
    pid_t first;    /* the task's first process, or 0 */
    DIR *directory; /* SANDBOX_DIRECTORY, which tasks may not list */
    Wire__Order *order;
    struct arena arena; /* of the order */
    char packet[sizeof(struct sandbox_request) + GUARDIAN_MESSAGE_MAX_BYTES];
};

/* Only mount points may stay. */
static bool empty(const char *directory)
{
    return file_empty_directory(directory) || errno == EBUSY;
}

static bool is_untouched(DIR *directory)
{
    size_t entries = 0;
    rewinddir(directory);
    while (entries <= 2 && readdir(directory))
        entries++;
    struct stat status;
    return entries == 2 && fstat(dirfd(directory), &status) == 0 &&
           (status.st_mode & ACCESSPERMS) == SANDBOX_DIRECTORY_MODE;
}

/* The user would look for such a file in the job's directory or in the real home. Names with a dot
 * in the home are programs' caches and settings. */
static void check_left_files(const Wire__Order *order, struct sandbox_report *report)
{
    char *name = text_begins(order->directory, SANDBOX_DIRECTORY)
                     ? file_first_entry(order->directory, &(struct words){0})
                     : NULL;
    glob_t in_home = {0};
    if (name)
        snprintf(report->text, sizeof report->text, "%s", name);
    else if (glob(SANDBOX_HOME "/*", GLOB_NOSORT, NULL, &in_home) == 0)
        snprintf(report->text, sizeof report->text, "~/%s", basename(in_home.gl_pathv[0]));
    if (report->text[0])
        report->outcome = SANDBOX_LEFT_FILE;
    globfree(&in_home);
    free(name);
}

/* Returns whether the sandbox can take another task. */
static bool answer(struct sandbox_init *init, struct sandbox_report *report, bool alone)
{
    const bool for_tasks = init->use == WIRE__SANDBOX__USE__TASKS && !init->order->call;
    const bool touched = for_tasks && !(init->directory && is_untouched(init->directory));
    if (touched)
        chmod(SANDBOX_DIRECTORY, S_IRWXU);
    if (for_tasks && report->outcome == SANDBOX_RAN && report->status == 0)
        check_left_files(init->order, report);
    report->reusable =
        for_tasks && alone && empty(SANDBOX_TMP) && empty(SANDBOX_HOME) && empty("/dev/shm") &&
        (!touched ||
         (empty(SANDBOX_DIRECTORY) && chmod(SANDBOX_DIRECTORY, SANDBOX_DIRECTORY_MODE) == 0));
    packet_send(SOCKET_FD, report, sizeof *report, -1);
    init->first = 0;
    return report->reusable;
}

/* Returns whether the init has more to do. */
static bool reap(struct sandbox_init *init)
{
    struct signalfd_siginfo signal;
    if (read(init->exits, &signal, sizeof signal) < 0)
        return true;
    struct sandbox_report report = {0};
    bool ended = false;
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        if (pid == init->first) {
            ended = true;
            report.status = status;
            report.usage = usage;
        }
    }
    const bool alone = pid < 0;
    return (ended && answer(init, &report, alone)) || !alone;
}

static bool spawn_task(struct sandbox_init *init, struct sandbox_request *request, const int *fds,
                       struct error *error)
{
    const Wire__Order *order = init->order;
    struct spawn spawn = {.order = order,
                          .marker = request->marker,
                          .slot = request->slot,
                          .idle = request->idle,
                          .open_files = request->limits_open_files ? &request->open_files : NULL};
    for (size_t i = 0; i < COUNT_OF(spawn.descriptors); i++)
        spawn.descriptors[i] = request->attached[i] ? *fds++ : -1;
    spawn.cgroup = request->has_cgroup ? *fds : -1;
    if (order->make_directory && !file_make_directories(order->directory, 0777))
        return fail_errno(error, "cannot create %s", order->directory);
    if (!spawn_start(&spawn, error))
        return false;
    init->first = spawn.pid;
    return true;
}

/* Returns whether the init has more to do. */
static bool take_request(struct sandbox_init *init)
{
    struct sandbox_request request;
    int fds[COUNT_OF(request.attached) + 1];
    const ssize_t size =
        packet_receive_many(SOCKET_FD, init->packet, sizeof init->packet, fds, COUNT_OF(fds));
    if (size == 1 && init->first) /* from sandbox_signal() */
        kill(init->first, (uint8_t)init->packet[0]);
    if (size < (ssize_t)sizeof request)
        return size == 1;
    memcpy(&request, init->packet, sizeof request);
    arena_clear(&init->arena);
    init->order = proto_unpack_into(&init->arena, &wire__order__descriptor,
                                    init->packet + sizeof request, (size_t)size - sizeof request);
    struct error error;
    const bool started = spawn_task(init, &request, fds, &error);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        file_close(&fds[i]);
    if (started)
        return true;
    struct sandbox_report report = {SANDBOX_NOT_STARTED, .code = errno};
    snprintf(report.text, sizeof report.text, "%.*s", (int)sizeof report.text - 1, error.text);
    return answer(init, &report, true);
}

static void terminate_all(struct sandbox_init *init)
{
    if (kill(-1, SIGTERM) != 0)
        return;
    kill(-1, SIGCONT);
    init->first = 0;
    const uint64_t deadline_ms = clock_steady_ms() + GRACE_MS;
    for (uint64_t now_ms; (now_ms = clock_steady_ms()) < deadline_ms && reap(init);)
        poll(&(struct pollfd){.fd = init->exits, .events = POLLIN}, 1, (int)(deadline_ms - now_ms));
}

/* Whatever else the node was started with must not reach a task. */
static bool keep_descriptors(int socket, int environment, Wire__Sandbox__Use use)
{
    const int above = SANDBOX_ENVIRONMENT_FD + 1;
    const int own_socket = fcntl(socket, F_DUPFD, above);
    const int own_environment = fcntl(environment < 0 ? STDIN_FILENO : environment, F_DUPFD, above);
    if (dup3(own_socket, SOCKET_FD, O_CLOEXEC) < 0 ||
        dup3(own_environment, SANDBOX_ENVIRONMENT_FD,
             use == WIRE__SANDBOX__USE__SETUP ? 0 : O_CLOEXEC) < 0 ||
        !descriptor_close_from(above))
        return false;
    const int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    for (int fd = STDERR_FILENO + 1; fd < SOCKET_FD; fd++)
        close(fd);
    return nothing >= 0;
}

static bool begin(struct sandbox_init *init, size_t count, char *const *argv, struct error *error)
{
    /* Anywhere else it would empty the machine's own /tmp. */
    if (count != ARGUMENT_COUNT || getpid() != 1)
        return fail(error, SANDBOX_INIT_COMMAND " is only for a worker to start");
    if (strcmp(argv[0], MUSTER_VERSION) != 0)
        return fail(error, "the program has been replaced by version " MUSTER_VERSION
                           ", so start this node again");
    init->use = (Wire__Sandbox__Use)strtol(argv[3], NULL, 10);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return (prctl(PR_SET_DUMPABLE, 0) == 0 &&
            keep_descriptors((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10),
                             init->use) &&
            (init->exits = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)) >= 0) ||
           fail_errno(error, "cannot begin in the sandbox");
}

int sandbox_init_main(size_t count, char *const *argv)
{
    static struct sandbox_init init;
    struct error error;
    if (!begin(&init, count, argv, &error))
        _exit(console_fail(&error));
    init.directory = opendir(SANDBOX_DIRECTORY);
    chmod(SANDBOX_DIRECTORY, SANDBOX_DIRECTORY_MODE);
    for (bool busy = true; busy;) {
        struct pollfd polled[] = {{init.exits, POLLIN, 0}, {SOCKET_FD, POLLIN, 0}};
        poll(polled, COUNT_OF(polled), -1);
        busy = polled[0].revents ? reap(&init) : !polled[1].revents || take_request(&init);
    }
    terminate_all(&init);
    _exit(0);
}
