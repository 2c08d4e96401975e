/* The first process of a sandbox, `muster sandbox-init`, and the protocol by which the guardian
 * (sandbox.h) has it start tasks. As the first of its namespace it takes no signal from them, and
 * adopts their orphans; they cannot trace it; and when it exits, Linux kills them all.
 *
 * A request is a packet with a struct sandbox_request, an encoded Order and the descriptors. It is
 * answered by a struct sandbox_report once the task's first process has ended. If the sandbox
 * cannot take another task, the init exits with the last process. It also exits at the end of the
 * socket, soon after it has sent SIGTERM to all. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/resource.h>

#define SANDBOX_INIT_COMMAND "sandbox-init"

/* Paths in a sandbox. */
#define SANDBOX_TMP "/tmp"
#define SANDBOX_OWN "/muster" /* holds the rest */
#define SANDBOX_BIN SANDBOX_OWN "/bin"
#define SANDBOX_HOME SANDBOX_OWN "/home"
#define SANDBOX_PROGRAMS SANDBOX_OWN "/programs"
#define SANDBOX_NODE_SOCKET SANDBOX_OWN "/node"
/* Where a task runs if the sandbox does not show the directory of its job. */
#define SANDBOX_DIRECTORY SANDBOX_OWN "/task"
/* The job's environment_path, which only --setup inherits. */
#define SANDBOX_ENVIRONMENT "/proc/self/fd/63"

#define SANDBOX_LEFT_FILE_TROUBLE                                                                  \
    "the task left %s in a temporary directory, where it would be lost"

/* A task may not list that directory, or it would take the job's own to be empty. */
enum { SANDBOX_DIRECTORY_MODE = 0300 };
enum { SANDBOX_ENVIRONMENT_FD = 63 };

struct sandbox_request {
    uint32_t slot;
    bool idle;
    bool attached[4]; /* which of the task's first descriptors come with it */
    bool has_cgroup;  /* whose descriptor follows those */
    bool limits_open_files;
    struct rlimit open_files;
    char marker[64];
};

enum sandbox_outcome {
    SANDBOX_RAN,
    SANDBOX_NOT_STARTED, /* the task, with code as errno */
    SANDBOX_LEFT_FILE,   /* it succeeded, but left the file that text names, which would be lost */
    SANDBOX_BROKEN,      /* the sandbox could not be made */
};

struct sandbox_report {
    enum sandbox_outcome outcome;
    int code;
    int status; /* as from wait() */
    struct rusage usage;
    bool reusable;
    char text[512];
};

/* The arguments are the version of the caller, the numbers of the socket and of the environment or
 * -1, and the Sandbox.Use. */
_Noreturn int sandbox_init_main(size_t count, char *const *argv);
