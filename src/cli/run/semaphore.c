#include "cli/run/semaphore.h"

#include "base/console.h"
#include "client/lock/lock_endpoint.h"
#include "host/clock.h"
#include "host/file_semaphore.h"
#include "host/machine.h"

#include <stdlib.h>
#include <unistd.h>

enum { LOOK_AGAIN_MS = 5, GAVE_UP = 1 };

static bool join(struct file_semaphore *semaphore, const struct options *options,
                 struct error *error)
{
    /* The holder of a lock with one seat is alone, so for --wait all others have ended. */
    uint32_t seats = 1;
    if (options->jobs && !options->semaphore.waits &&
        !options_slots(options->jobs, machine_count(options->cpu_unit), &seats, error))
        return false;
    const char *id = options->semaphore.name ? options->semaphore.name : ttyname(STDIN_FILENO);
    char *name = alloc_format("sem:%s", id ? id : "");
    struct lock_endpoint endpoint;
    const bool joined = lock_endpoint_find(&endpoint, true, error) &&
                        lock_client_join(semaphore, endpoint.directory, name, seats, error);
    free(endpoint.directory);
    free(name);
    return joined;
}

/* False if the time ran out. */
static bool await_seat(struct file_semaphore *semaphore, int64_t timeout_ms)
{
    const uint64_t deadline_ms = clock_steady_ms() + (uint64_t)llabs(timeout_ms);
    while (!file_semaphore_try(semaphore)) {
        if (timeout_ms && clock_steady_ms() >= deadline_ms) {
            file_semaphore_leave(semaphore);
            return false;
        }
        clock_sleep_ms(LOOK_AGAIN_MS);
    }
    return true;
}

int semaphore_run(struct options *options, int (*run)(struct options *options))
{
    const struct options_semaphore *wanted = &options->semaphore;
    struct file_semaphore semaphore;
    struct error error;
    if (!join(&semaphore, options, &error))
        return console_fail(&error);
    if (!await_seat(&semaphore, wanted->timeout_ms)) {
        console_say("the semaphore's time ran out, so %s",
                    wanted->timeout_ms < 0 ? "nothing runs" : "it is passed");
        if (wanted->timeout_ms < 0)
            return GAVE_UP;
    }
    /* The calling shell is found among the ancestors, which a child in the background loses. */
    char *shell = machine_calling_shell();
    options->shell = shell;
    options->jobs = "1";
    options->semaphore.is_passed = true;
    const bool runs = options->job.n_command > 0;
    const pid_t child = runs && !wanted->in_foreground && !wanted->waits ? fork() : 0;
    int status = 0;
    if (child < 0) {
        error_format_errno(&error, "cannot start a process");
        status = console_fail(&error);
    } else if (child == 0 && runs) {
        status = run(options);
    }
    /* The child has the same seat, and gives it up itself. */
    if (child <= 0)
        file_semaphore_leave(&semaphore);
    free(shell);
    return status;
}
