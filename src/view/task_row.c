#include "view/task_row.h"

#include "base/alloc.h"
#include "client/output/json.h"
#include "host/clock.h"
#include "wire/args.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static const char *const state_names[] = {[WIRE__ATTEMPT_VIEW__STATE__WAITING] = "waiting",
                                          [WIRE__ATTEMPT_VIEW__STATE__RUNNING] = "running",
                                          [WIRE__ATTEMPT_VIEW__STATE__DONE] = "done",
                                          [WIRE__ATTEMPT_VIEW__STATE__FAILED] = "failed",
                                          [WIRE__ATTEMPT_VIEW__STATE__CANCELLED] = "cancelled",
                                          [WIRE__ATTEMPT_VIEW__STATE__BLOCKED] = "blocked",
                                          [WIRE__ATTEMPT_VIEW__STATE__REUSED] = "reused",
                                          [WIRE__ATTEMPT_VIEW__STATE__SUPERSEDED] = "retried"};

const char *task_row_state(const Wire__AttemptView *attempt)
{
    return (size_t)attempt->state < COUNT_OF(state_names) ? state_names[attempt->state] : "unknown";
}

bool task_row_parse_states(const char *text, uint32_t *states, struct error *error)
{
    *states = 0;
    do {
        const size_t size = strcspn(text, ",");
        size_t state = 0;
        while (state < COUNT_OF(state_names) &&
               (strncmp(text, state_names[state], size) != 0 || state_names[state][size]))
            state++;
        if (state == COUNT_OF(state_names) || state == WIRE__ATTEMPT_VIEW__STATE__SUPERSEDED)
            return fail(
                error,
                "there is no state '%.*s'; a task is waiting, running, done, reused, failed, "
                "cancelled or blocked",
                (int)size, text);
        *states |= 1U << state;
        text += size;
    } while (*text++);
    return true;
}

uint32_t task_row_attempts(const Wire__AttemptView *attempt)
{
    return attempt->number - (attempt->number && !attempt->host[0] && !attempt->start_unix_us);
}

double task_row_runtime_s(const Wire__AttemptView *attempt)
{
    const uint64_t now_us = MAX(clock_unix_us(), attempt->start_unix_us);
    return (double)(attempt->state == WIRE__ATTEMPT_VIEW__STATE__RUNNING
                        ? now_us - attempt->start_unix_us
                        : attempt->runtime_us) /
           1e6;
}

bool task_row_has_exited(const Wire__AttemptView *attempt)
{
    return attempt->number && attempt->state != WIRE__ATTEMPT_VIEW__STATE__RUNNING &&
           (attempt->start_unix_us || attempt->state == WIRE__ATTEMPT_VIEW__STATE__FAILED);
}

struct figure task_row_exit(const Wire__AttemptView *attempt)
{
    struct figure figure = {"-"};
    if (!task_row_has_exited(attempt))
        return figure;
    if (attempt->exit_code == RESULT_TIMED_OUT)
        return (struct figure){"timeout"};
    snprintf(figure.text, sizeof figure.text, "%s%" PRId32, attempt->signal ? "sig " : "",
             attempt->signal ? attempt->signal : attempt->exit_code);
    return figure;
}

struct figure task_row_stamp(uint64_t unix_us)
{
    const time_t seconds = (time_t)(unix_us / 1000000);
    struct tm parts;
    struct figure stamp;
    const size_t size =
        strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03uZ",
             (unsigned)(unix_us / 1000 % 1000));
    return stamp;
}

struct figure task_row_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && size < 100, size, units[unit]);
    return figure;
}

json_t *task_row_json(const char *stage, const Wire__AttemptView *attempt)
{
    json_t *values = json_array();
    struct args rest = {(const char *)attempt->args.data, attempt->args.len};
    for (const char *value; (value = args_next_value(&rest));)
        json_array_append_new(values, json_of_bytes(value));
    const bool ran = attempt->start_unix_us, exited = task_row_has_exited(attempt),
               measured = attempt->peak_bytes;
    return json_pack(
        "{so sI ss so sI so so? ss? so? so? so? so so? so? so}", "stage", json_of_bytes(stage),
        "seq", (json_int_t)attempt->seq, "state", task_row_state(attempt), "args", values,
        "attempts", (json_int_t)task_row_attempts(attempt), "node", json_of_bytes(attempt->host),
        "slot", attempt->slot ? json_integer(attempt->slot) : NULL, "started",
        ran ? task_row_stamp(attempt->start_unix_us).text : NULL, "runtime_s",
        ran ? json_real(task_row_runtime_s(attempt)) : NULL, "exit_code",
        exited ? json_integer(attempt->exit_code) : NULL, "signal",
        exited ? json_integer(attempt->signal) : NULL, "trouble", json_of_bytes(attempt->trouble),
        "cpu_s", measured ? json_real((double)attempt->cpu_us / 1e6) : NULL, "peak_bytes",
        measured ? json_integer((json_int_t)attempt->peak_bytes) : NULL, "error",
        json_of_bytes(attempt->error_line));
}

json_t *task_row_shown(const Wire__AttemptView *attempt)
{
    enum { SHOWN_ARGS_BYTES = 300 };
    const ProtobufCBinaryData args = {MIN(attempt->args.len, SHOWN_ARGS_BYTES), attempt->args.data};
    const bool measured = attempt->peak_bytes;
    const bool is_cancelled = attempt->state == WIRE__ATTEMPT_VIEW__STATE__CANCELLED;
    return json_pack("{sI ss so sI so sI ss ss ss ss so}", "seq", (json_int_t)attempt->seq, "state",
                     task_row_state(attempt), "args", sanitize_json_args(args), "attempts",
                     (json_int_t)task_row_attempts(attempt), "node", sanitize_json(attempt->host),
                     "started", (json_int_t)(attempt->start_unix_us / 1000000), "time",
                     attempt->start_unix_us ? sanitize_time(task_row_runtime_s(attempt)).text : "-",
                     "exit", task_row_exit(attempt).text, "cpu",
                     measured ? sanitize_time((double)attempt->cpu_us / 1e6).text : "-", "memory",
                     measured ? task_row_size(attempt->peak_bytes).text : "-", "why",
                     sanitize_json(is_cancelled          ? ""
                                   : attempt->trouble[0] ? attempt->trouble
                                                         : attempt->error_line));
}
