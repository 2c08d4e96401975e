/* Gives a confined attempt a sandbox, takes its result from there, and keeps the sandbox for the
 * job's next task. A lasting process keeps its own from call to call. */
#include "host/guardian/task_attempt.h"
#include "host/sandbox/sandbox.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* Past this many, a new sandbox displaces the one that has been idle longest. */
enum { MAX_IDLE_SANDBOXES = 128 };

static struct sandbox *take_oldest(struct deque *idle)
{
    for (size_t i = 0; idle->count > MAX_IDLE_SANDBOXES && i < idle->count; i++) {
        struct sandbox *sandbox = deque_at(idle, i);
        if (sandbox->use != WIRE__SANDBOX__USE__SETUP) {
            deque_remove(idle, sandbox);
            return sandbox;
        }
    }
    return NULL;
}

static struct sandbox *take_idle(struct guardian_process *guardian, const Wire__Order *order)
{
    for (;;) {
        pthread_mutex_lock(&guardian->lock);
        struct sandbox *found = sandbox_find(&guardian->sandboxes, order);
        struct sandbox *spent = found ? found : take_oldest(&guardian->sandboxes);
        pthread_mutex_unlock(&guardian->lock);
        if (found && sandbox_is_whole(found))
            return found;
        sandbox_close(spent);
        if (!found)
            return NULL;
    }
}

bool task_sandbox_spawn(struct task_attempt *attempt)
{
    const Wire__Order *order = attempt->order;
    struct sandbox *sandbox = take_idle(attempt->guardian, order);
    if (!sandbox && !(sandbox = sandbox_open(order, attempt->guardian->spool, &attempt->trouble))) {
        attempt->result.kind = WIRE__RESULT__KIND__BROKEN;
        return false;
    }
    attempt->task_thread->is_parent = true;
    if (sandbox_bring_in(sandbox, order, &attempt->trouble) &&
        sandbox_spawn(sandbox, &attempt->spawn, &attempt->trouble)) {
        attempt->sandbox = sandbox;
        return true;
    }
    const int cause = errno;
    sandbox_close(sandbox);
    errno = cause;
    return false;
}

bool task_sandbox_note_exit(struct task_attempt *attempt, bool wait)
{
    if (!sandbox_await(attempt->sandbox, wait))
        return false;
    const struct sandbox_report *report = &attempt->sandbox->report;
    Wire__Result *result = &attempt->result;
    result->exit_code = WIFEXITED(report->status) ? WEXITSTATUS(report->status) : 0;
    result->signal = WIFSIGNALED(report->status) ? WTERMSIG(report->status) : 0;
    if (report->outcome == SANDBOX_NOT_STARTED) {
        error_format(&attempt->trouble, "%s", report->text);
        errno = report->code;
        task_run_note_failure(attempt, false);
    } else if (report->outcome == SANDBOX_LEFT_FILE) {
        error_format(&attempt->trouble, SANDBOX_LEFT_FILE_TROUBLE, report->text);
        result->exit_code = 1;
    } else if (report->outcome == SANDBOX_BROKEN) {
        error_format(&attempt->trouble, "cannot make a sandbox: %s", report->text);
        result->kind = WIRE__RESULT__KIND__BROKEN;
    }
    return true;
}

void task_sandbox_release(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    struct sandbox *sandbox = attempt->sandbox;
    sandbox_bring_out(sandbox);
    pthread_mutex_lock(&guardian->lock);
    const bool kept = (sandbox->report.reusable || sandbox->use == WIRE__SANDBOX__USE__SETUP) &&
                      attempt->result.kind == WIRE__RESULT__KIND__RAN && !attempt->task->kill &&
                      !guardian->ending;
    if (kept)
        deque_push_back(&guardian->sandboxes, sandbox);
    pthread_mutex_unlock(&guardian->lock);
    if (!kept)
        sandbox_close(sandbox);
    attempt->sandbox = NULL;
}
