#include "host/guardian/spawn.h"

#include "base/file.h"
#include "host/guardian/function_process.h"
#include "host/idle/priority.h"
#include "host/settings.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK_BYTES = 32768, ENVIRONMENT_MAX_BYTES = 8 << 20 };

/* Shared with the child, which runs in our memory until it executes. */
struct launch {
    const struct spawn *spawn;
    struct spawn_variables *inherited;
    char **environment;
    size_t variable_count;
    char program_variable[PATH_MAX + 2]; /* "_=" and the path, as a shell would set it */
    char slot_variable[32];
    char *named_slot; /* for --process-slot-var, or NULL */
    const char *failed_step;
    int failure;
};

/* The first own_count variables of the environment override inherited ones. */
static void inherit(struct launch *launch, size_t own_count, char *variable)
{
    const size_t prefix = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < own_count; i++)
        if (launch->environment[i][0] == variable[0] &&
            strncmp(launch->environment[i], variable, prefix) == 0)
            return;
    if (strncmp(variable, "_=", 2) != 0)
        launch->environment[launch->variable_count++] = variable;
}

static bool read_variables(struct spawn_variables *variables, const Wire__Order *order,
                           struct error *error)
{
    if (order->job_mark && order->job_mark == variables->job_mark)
        return true;
    variables->job_mark = 0;
    buffer_resize(&variables->text, 0);
    if (!order->environment_path[0])
        return true;
    if (!file_read_all(order->environment_path, ENVIRONMENT_MAX_BYTES, &variables->text))
        return fail_errno(error, "cannot read %s", order->environment_path);
    variables->job_mark = order->job_mark;
    return true;
}

static bool build_environment(struct launch *launch, struct error *error)
{
    const Wire__Order *order = launch->spawn->order;
    if (!read_variables(launch->inherited, order, error))
        return false;
    const struct buffer *text = &launch->inherited->text;
    const bool from_setup = order->environment_path[0];
    size_t count = 0;
    for (size_t at = 0; at < text->size; at += strlen(text->data + at) + 1)
        count++;
    while (!from_setup && environ[count])
        count++;
    char **environment = alloc_zeroed(count + order->n_variables + 6, sizeof *environment);
    size_t own_count = 0;
    for (; own_count < order->n_variables; own_count++)
        environment[own_count] = order->variables[own_count];
    snprintf(launch->slot_variable, sizeof launch->slot_variable, "PARALLEL_JOBSLOT=%u",
             launch->spawn->slot);
    environment[own_count++] = launch->slot_variable;
    if (order->slot_variable[0])
        environment[own_count++] = launch->named_slot =
            alloc_format("%s=%u", order->slot_variable, launch->spawn->slot - 1);
    environment[own_count++] = (char *)launch->spawn->marker;
    if (order->call)
        environment[own_count++] = FUNCTION_PROCESS_VARIABLE;
    launch->environment = environment;
    launch->variable_count = own_count;
    for (size_t at = 0; at < text->size; at += strlen(text->data + at) + 1)
        inherit(launch, own_count, text->data + at);
    for (size_t i = 0; !from_setup && i < count; i++)
        inherit(launch, own_count, environ[i]);
    return true;
}

static const char *search_path(const struct launch *launch)
{
    for (size_t i = 0; i < launch->variable_count; i++)
        if (strncmp(launch->environment[i], "PATH=", 5) == 0)
            return launch->environment[i] + 5;
    return "";
}

/* Anything unusual, such as a relative entry of PATH, is left to the shell. */
static bool find_program(struct launch *launch, const char *name)
{
    char *found = launch->program_variable;
    const int room = (int)sizeof launch->program_variable;
    if (strchr(name, '/'))
        return snprintf(found, (size_t)room, "_=%s", name) < room;
    for (const char *entry = search_path(launch); entry[0] == '/';) {
        const int length = (int)strcspn(entry, ":");
        struct stat status;
        if (snprintf(found, (size_t)room, "_=%.*s/%s", length, entry, name) < room &&
            stat(found + 2, &status) == 0)
            return true;
        entry += length + (entry[length] == ':');
    }
    return false;
}

/* A job's mark is kept in the limit on file locks, which Linux has not enforced since 2.4. Unlike a
 * variable, a process group or a session, that stays with a daemon whatever it does to detach. */
static rlim_t limit_of_job_mark(uint64_t job_mark)
{
    return (RLIM_INFINITY >> 1) - job_mark;
}

bool spawn_has_job_mark(pid_t pid, uint64_t job_mark)
{
    struct rlimit limit;
    return prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 &&
           limit.rlim_cur == limit_of_job_mark(job_mark);
}

struct child {
    struct launch *launch;
    Wire__ProcessSettings *settings; /* or NULL */
    char **argv;                     /* NULL to use the shell */
};

__attribute__((no_sanitize_address)) static int child_failed(struct launch *launch,
                                                             const char *step)
{
    launch->failure = errno;
    launch->failed_step = step;
    return 127;
}

/* It shares the guardian's memory, so it makes system calls and nothing else. */
__attribute__((no_sanitize_address)) static int child_main(void *argument)
{
    const struct child *child = argument;
    struct launch *launch = child->launch;
    const struct spawn *spawn = launch->spawn;
    const Wire__Order *order = spawn->order;
    setpgid(0, spawn->group);
    if (spawn->cgroup > 0) /* if that fails, samples still enforce the limit */
        (void)!write(spawn->cgroup, "0", 1);
    for (int fd = 0; fd < (int)COUNT_OF(spawn->descriptors); fd++) {
        if (spawn->descriptors[fd] == fd)
            fcntl(fd, F_SETFD, 0);
        else if (spawn->descriptors[fd] >= 0)
            dup2(spawn->descriptors[fd], fd);
    }
    if (order->directory[0] && chdir(order->directory) != 0)
        return child_failed(launch, order->directory);
    if (order->nice)
        setpriority(PRIO_PROCESS, 0, order->nice);
    if (spawn->idle)
        priority_lower_thread();
    if (order->adopt_orphans)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (child->settings)
        settings_apply(child->settings);
    else if (spawn->open_files)
        setrlimit(RLIMIT_NOFILE, spawn->open_files);
    if (order->job_mark)
        setrlimit(RLIMIT_LOCKS,
                  &(struct rlimit){limit_of_job_mark(order->job_mark), RLIM_INFINITY});
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (child->argv) {
        launch->environment[launch->variable_count] = launch->program_variable;
        execve(launch->program_variable + 2, child->argv, launch->environment);
        /* The shell runs a script with no #! line, and words the error for anything else. */
        launch->environment[launch->variable_count] = NULL;
    }
    char *const argv[] = {order->shell, "-c", order->command, NULL};
    execvpe(order->shell, argv, launch->environment);
    return child_failed(launch, order->shell);
}

static bool start_child(struct spawn *spawn, struct launch *launch, struct error *error)
{
    const Wire__Order *order = spawn->order;
    struct child child = {.launch = launch};
    if (order->settings.len)
        child.settings = proto_unpack(&wire__process_settings__descriptor, order->settings.data,
                                      order->settings.len);
    if (order->n_argv && find_program(launch, order->argv[0])) {
        child.argv = alloc_zeroed(order->n_argv + 1, sizeof *child.argv);
        memcpy(child.argv, order->argv, order->n_argv * sizeof *child.argv);
    }
    /* Unlike posix_spawn, this sets the priority and the limits, and resets no signals. */
    _Alignas(16) char stack[CHILD_STACK_BYTES];
    spawn->pid = clone(child_main, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    free(child.argv);
    proto_free(child.settings);
    if (spawn->pid < 0)
        return fail_errno(error, "cannot start a process");
    if (!launch->failure)
        return true;
    waitpid(spawn->pid, NULL, 0);
    errno = launch->failure;
    return fail_errno(error, "cannot %s %s",
                      launch->failed_step == order->directory ? "enter" : "execute",
                      launch->failed_step);
}

bool spawn_start(struct spawn *spawn, struct error *error)
{
    struct spawn_variables own = {0};
    struct launch launch = {.spawn = spawn, .inherited = spawn->kept ? spawn->kept : &own};
    const bool started = build_environment(&launch, error) && start_child(spawn, &launch, error);
    free(launch.environment);
    free(launch.named_slot);
    buffer_free(&own.text);
    return started;
}
