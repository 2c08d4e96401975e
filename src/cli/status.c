/* muster status */
#include "base/text.h"
#include "cli/command.h"
#include "cli/home.h"
#include "cli/json.h"
#include "cli/summary.h"
#include "ledger/query.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SHOWN_COMMAND_BYTES = 60 };

static const char usage[] =
    "Usage: muster status [RUN] [--json]\n"
    "\n"
    "Lists past runs, newest first. With RUN, which is an id from that list or the path of a\n"
    "ledger, it shows that run and its failed tasks.\n"
    "\n"
    "  --json   print JSON\n"
    "\n"
    "Example, which prints the id of the newest run:\n"
    "  muster status --json | jq -r '.[0].id'\n";

struct status {
    const char *id;
    const char *path;
    struct ledger *ledger;
    struct query_job job;
    const char *state;
    struct buffer command;
    char started[32];
};

static const char *state_of(const struct query_job *job, bool live)
{
    if (query_job_is_finished(job))
        return job->failed ? "failed" : "done";
    if (live)
        return "running";
    return job->halted ? "halted" : "interrupted";
}

static bool read_status(struct status *status, struct error *error)
{
    status->ledger = ledger_open(status->path, LEDGER_READ, error);
    if (!status->ledger)
        return false;
    struct query_job *job = &status->job;
    if (!query_job_before(status->ledger, UINT64_MAX, job))
        return sql_check(&status->ledger->sql, error);
    const bool live = ledger_is_owned(status->ledger->fd);
    status->state = state_of(job, live);
    const uint64_t open = job->total - job->done - job->failed;
    job->running = !live ? 0 : job->running < open ? job->running : open;
    for (size_t i = 0; i < job->spec->n_command; i++)
        buffer_format(&status->command, "%s%s", i ? " " : "", job->spec->command[i]);
    const time_t started = (time_t)(job->started_unix_us / 1000000);
    struct tm parts;
    strftime(status->started, sizeof status->started, "%Y-%m-%d %H:%M",
             localtime_r(&started, &parts));
    return true;
}

static void free_status(struct status *status)
{
    ledger_close(status->ledger);
    proto_free(status->job.spec);
    buffer_free(&status->command);
}

static uint64_t waiting_of(const struct query_job *job)
{
    return job->total - job->done - job->failed - job->running;
}

static json_t *as_json(struct status *status)
{
    const struct query_job *job = &status->job;
    return json_pack("{so so so so ss sI sI sI sI sI sI}", "id", json_of_bytes(status->id),
                     "command", json_of_bytes(buffer_text(&status->command)), "directory",
                     json_of_bytes(job->spec->directory), "ledger", json_of_bytes(status->path),
                     "state", status->state, "started",
                     (json_int_t)(job->started_unix_us / 1000000), "total", (json_int_t)job->total,
                     "done", (json_int_t)job->done, "failed", (json_int_t)job->failed, "running",
                     (json_int_t)job->running, "waiting", (json_int_t)waiting_of(job));
}

static void add_row(struct status *status, struct buffer *text)
{
    const struct query_job *job = &status->job;
    if (text->size == 0)
        buffer_format(text, "%-10s  %-16s  %-11s %8s %8s %8s  %s\n", "RUN", "STARTED", "STATE",
                      "TASKS", "DONE", "FAILED", "COMMAND");
    buffer_format(text, "%-10s  %-16s  %-11s %8" PRIu64 " %8" PRIu64 " %8" PRIu64 "  ", status->id,
                  status->started, status->state, job->total, job->done, job->failed);
    text_add_printable(text, buffer_text(&status->command), SHOWN_COMMAND_BYTES);
    buffer_add_byte(text, '\n');
}

static void add_field(const char *name, const char *value, struct buffer *text)
{
    buffer_format(text, "%-11s", name);
    text_add_printable(text, value, SIZE_MAX);
    buffer_add_byte(text, '\n');
}

static void add_details(struct status *status, struct buffer *text)
{
    const struct query_job *job = &status->job;
    add_field("command", buffer_text(&status->command), text);
    add_field("directory", job->spec->directory, text);
    add_field("ledger", status->path, text);
    add_field("started", status->started, text);
    add_field("state", status->state, text);
    buffer_format(text,
                  "tasks      %" PRIu64 "%s: %" PRIu64 " done, %" PRIu64 " failed, %" PRIu64
                  " running, %" PRIu64 " waiting\n",
                  job->total, job->sealed ? "" : " so far", job->done, job->failed, job->running,
                  waiting_of(job));
    summary_list_failures(status->ledger, job->id, job->failed, text);
}

static int show_one(const struct shelf *shelf, const char *name, bool json)
{
    const struct shelf_run *run = shelf_find(shelf, name);
    char *path = run ? shelf_path(shelf, run) : alloc_string(name);
    struct status status = {.id = name, .path = path};
    struct buffer text = {0};
    struct error error;
    const bool found = access(path, F_OK) == 0
                           ? read_status(&status, &error) &&
                                 (status.state || fail(&error, "%s holds no run yet", path))
                           : fail(&error, "there is no run %s; `muster status` lists them", name);
    if (!found)
        command_say("%s", error.text);
    else if (json)
        json_add_line(as_json(&status), &text);
    else
        add_details(&status, &text);
    free_status(&status);
    free(path);
    return found ? command_print(&text) : COMMAND_FAILED;
}

static int show_all(const struct shelf *shelf, bool json)
{
    struct buffer text = {0};
    json_t *list = json_array();
    for (size_t i = 0; i < shelf->count; i++) {
        char *path = shelf_path(shelf, &shelf->runs[i]);
        struct status status = {.id = shelf->runs[i].id, .path = path};
        struct error error;
        if (!read_status(&status, &error))
            command_say("%s", error.text);
        else if (status.state && json)
            json_array_append_new(list, as_json(&status));
        else if (status.state)
            add_row(&status, &text);
        free_status(&status);
        free(path);
    }
    if (json)
        json_add_line(json_incref(list), &text);
    else if (text.size == 0)
        command_say("there are no runs yet");
    json_decref(list);
    return command_print(&text);
}

int command_status(size_t count, char *const *argv)
{
    const char *name = NULL;
    bool json = false;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            struct buffer text = {0};
            buffer_add_text(&text, usage);
            return command_print(&text);
        }
        if (strcmp(argv[i], "--json") == 0) {
            json = true;
        } else if (name || argv[i][0] == '-') {
            command_say("status does not take '%s'; see `muster status --help`", argv[i]);
            return COMMAND_FAILED;
        } else {
            name = argv[i];
        }
    }
    struct shelf shelf = {0};
    char *home = home_directory();
    if (home)
        shelf_read(&shelf, home);
    free(home);
    const int status = name ? show_one(&shelf, name, json) : show_all(&shelf, json);
    shelf_free(&shelf);
    return status;
}
