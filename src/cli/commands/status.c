/* `muster status` lists past runs and a pool's jobs, or describes one of them. */
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/failures.h"
#include "cli/status_stages.h"
#include "client/home.h"
#include "client/output/json.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "ledger/browse/browse.h"
#include "ledger/query.h"
#include "ledger/run_catalog.h"
#include "spec/options/flags.h"
#include "view/task_row.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SHOWN_COMMAND_BYTES = 60 };

static const struct flags_help help = {
    .synopsis = "muster status [JOB | RUN] [OPTION]...",
    .description =
        "Lists the pool's jobs, then the local runs, each newest first. Given an id from that "
        "list, or the path of a ledger, it shows that one and its failed tasks.",
    .epilogue = "Example, which prints the id of the newest run:\n"
                "  muster status --json | jq -r '.[0].id'"};

enum status_form { STATUS_DETAILS, STATUS_JSON, STATUS_BRIEF };

struct status {
    const char *id;
    const char *path;
    struct ledger *ledger;
    struct query_job job; /* a pool's has no spec */
    uint64_t blocked;     /* of its failed tasks */
    uint64_t reused;
    const char *directory;
    const char *state;
    struct buffer command;
    const Wire__JobView *view; /* of a pool's job, or of a run in stages; else NULL */
    Wire__Response *page;      /* holds that of a run */
    char number[24];           /* the id of a pool's job */
};

struct status_listing {
    bool json;
    const char *states; /* with commas between them, or NULL */
    const char *name;
    const char *search;
    uint64_t left;   /* of --limit */
    bool incomplete; /* a ledger or the pool could not be read */
    bool has_owners;
    json_t *objects;
    struct buffer rows;
};

static const char *state_of(const struct query_job *job, bool live)
{
    if (query_job_is_finished(job))
        return job->failed ? "failed" : "done";
    if (live)
        return "running";
    return job->halted ? "halted" : "interrupted";
}

static struct query_job counts_of(const Wire__JobView *view)
{
    return (struct query_job){.started_unix_us = view->started_unix_us,
                              .sealed = view->sealed,
                              .total = view->total,
                              .done = view->done,
                              .failed = view->failed,
                              .running = view->running};
}

static bool read_stages(struct status *status, bool live, struct error *error)
{
    struct sql *sql = &status->ledger->sql;
    Wire__Job *spec = status->job.spec;
    status->page = proto_new(&wire__response__descriptor);
    Wire__JobView *view = browse_job(sql, status->job.id, status->page);
    if (!view)
        return sql_check(sql, error);
    for (size_t i = 0; !live && i < view->n_stages; i++)
        view->running = view->stages[i]->running = 0;
    status->view = view;
    status->job = counts_of(view);
    status->job.spec = spec;
    status->state = view->ended ? pool_job_state(view) : live ? "running" : "interrupted";
    buffer_format(&status->command, "job %s", spec->stage->file);
    return true;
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
    status->directory = job->spec->directory;
    if (job->spec->stage)
        return read_stages(status, live, error);
    status->state = state_of(job, live);
    Wire__Response *page = proto_new(&wire__response__descriptor);
    Wire__JobView *view = browse_job(&status->ledger->sql, job->id, page);
    if (view) {
        browse_command(&status->ledger->sql, view);
        buffer_add_text(&status->command, view->command);
        status->blocked = view->blocked;
        status->reused = view->reused;
    }
    proto_free(page);
    const uint64_t open = job->total - job->done - job->failed;
    job->running = !live ? 0 : job->running < open ? job->running : open;

    return true;
}

static void take_job(struct status *status, const Wire__Response *page, const Wire__JobView *view)
{
    *status = (struct status){.id = status->number,
                              .path = page->ledger,
                              .directory = view->directory,
                              .state = pool_job_state(view),
                              .view = view,
                              .blocked = view->blocked,
                              .reused = view->reused,
                              .job = counts_of(view)};
    snprintf(status->number, sizeof status->number, "%" PRIu64, view->id);
    buffer_add_text(&status->command, view->command);
}

struct stamp {
    char text[32];
};

static struct stamp start_of(const struct query_job *job)
{
    const time_t started = (time_t)(job->started_unix_us / 1000000);
    struct tm parts;
    struct stamp stamp;
    strftime(stamp.text, sizeof stamp.text, "%Y-%m-%d %H:%M", localtime_r(&started, &parts));
    return stamp;
}

static void free_status(struct status *status)
{
    ledger_close(status->ledger);
    proto_free(status->job.spec);
    proto_free(status->page);
    buffer_free(&status->command);
}

static uint64_t waiting_of(const struct query_job *job)
{
    return job->total - job->done - job->failed - job->running;
}

static const char *name_of(const struct status *status)
{
    return status->view ? status->view->name : status->job.spec ? status->job.spec->name : "";
}

static const char *owner_of(const struct status *status)
{
    return status->view ? status->view->owner : "";
}

/* A local run has a ledger to itself, and a store only if it is in stages. */
static uint64_t size_of(const struct status *status)
{
    struct stat file;
    const uint64_t own =
        status->ledger && fstat(status->ledger->fd, &file) == 0 ? (uint64_t)file.st_size : 0;
    return status->view && status->view->bytes > own ? status->view->bytes : own;
}

static json_t *as_json(struct status *status)
{
    const struct query_job *job = &status->job;
    return json_pack(
        "{so so so so so so ss sI sI sI sI sI sI sI sI sb so* si sI sI sI}", "id",
        json_of_bytes(status->id), "name", json_of_bytes(name_of(status)), "owner",
        json_of_bytes(owner_of(status)), "command", json_of_bytes(buffer_text(&status->command)),
        "directory", json_of_bytes(status->directory), "ledger", json_of_bytes(status->path),
        "state", status->state, "started", (json_int_t)(job->started_unix_us / 1000000), "total",
        (json_int_t)job->total, "done", (json_int_t)job->done, "failed", (json_int_t)job->failed,
        "running", (json_int_t)job->running, "waiting", (json_int_t)waiting_of(job), "blocked",
        (json_int_t)status->blocked, "cancelled",
        (json_int_t)(status->view ? status->view->cancelled : 0), "open",
        status->view && status->view->open, "stages", status_stages_json(status->view), "priority",
        status->view ? status->view->priority : 0, "max_running",
        (json_int_t)(status->view ? status->view->max_running : 0), "bytes",
        (json_int_t)size_of(status), "reused", (json_int_t)status->reused);
}

static void add_owner_cell(const struct status_listing *listing, const char *owner,
                           struct buffer *text)
{
    char *cell = alloc_format("%-8s  ", owner[0] ? owner : "-");
    text_add_printable(text, listing->has_owners ? cell : "", SIZE_MAX);
    free(cell);
}

static void add_row(struct status_listing *listing, struct status *status)
{
    const struct query_job *job = &status->job;
    struct buffer *text = &listing->rows;
    if (text->size == 0) {
        listing->has_owners = owner_of(status)[0]; /* a pool's newest job comes first */
        buffer_format(text, "%-10s  %-16s  %-11s %8s %8s %8s %8s  ", "RUN", "STARTED", "STATE",
                      "TASKS", "DONE", "FAILED", "SIZE");
        add_owner_cell(listing, "OWNER", text);
        buffer_add_text(text, "COMMAND\n");
    }
    buffer_format(text, "%-10s  %-16s  %-11s %8" PRIu64 " %8" PRIu64 " %8" PRIu64 " %8s  ",
                  status->id, start_of(job).text, status->state, job->total, job->done, job->failed,
                  task_row_size(size_of(status)).text);
    add_owner_cell(listing, owner_of(status), text);
    text_add_printable(text, name_of(status), SIZE_MAX);
    buffer_add_text(text, name_of(status)[0] && status->command.size ? ": " : "");
    text_add_printable(text, buffer_text(&status->command), SHOWN_COMMAND_BYTES);
    buffer_add_byte(text, '\n');
}

static void add_field(const char *name, const char *value, struct buffer *text)
{
    buffer_format(text, "%-11s", name);
    text_add_printable(text, value, SIZE_MAX);
    buffer_add_byte(text, '\n');
}

/* Only what differs from a job's defaults. */
static void add_settings(const Wire__JobView *view, struct buffer *text)
{
    struct buffer options = {0};
    if (view->priority)
        buffer_format(&options, " --priority %" PRId32, view->priority);
    if (view->max_running)
        buffer_format(&options, " --max-running %" PRIu32, view->max_running);
    if (view->tries != 1)
        buffer_format(&options, " --retries %" PRIu32, view->tries);
    if (view->timeout_ms)
        buffer_format(&options, " --timeout %.15g", (double)view->timeout_ms / 1000);
    if (view->timeout_percent > 0)
        buffer_format(&options, " --timeout %g%%", view->timeout_percent);
    if (options.size)
        add_field("settings", options.data + 1, text);
    buffer_free(&options);
}

static void add_details(struct status *status, struct buffer *text)
{
    const struct query_job *job = &status->job;
    if (name_of(status)[0])
        add_field("name", name_of(status), text);
    if (owner_of(status)[0])
        add_field("owner", owner_of(status), text);
    if (!status->view || !status->view->hidden) {
        add_field("command", buffer_text(&status->command), text);
        add_field("directory", status->directory, text);
    }
    add_field("ledger", status->path, text);
    add_field("started", start_of(job).text, text);
    add_field("state", status->state, text);
    add_field("size", task_row_size(size_of(status)).text, text);
    if (status->view && !status->page)
        add_settings(status->view, text);
    if (status->view && status->view->trouble[0] && !status->view->lacks_items)
        add_field("trouble", status->view->trouble, text);
    buffer_format(text,
                  "tasks      %" PRIu64 "%s: %" PRIu64 " done, %" PRIu64 " failed, %" PRIu64
                  " running, %" PRIu64 " waiting\n",
                  job->total, job->sealed ? "" : " so far", job->done, job->failed, job->running,
                  waiting_of(job));
    if (status->reused)
        buffer_format(
            text, "reused     %" PRIu64 " of the tasks that are done, which did not have to run\n",
            status->reused);
    if (status->blocked)
        buffer_format(text,
                      "blocked    %" PRIu64
                      " of the failed tasks, which never ran since an earlier one failed\n",
                      status->blocked);
    if (status->view && status->view->cancelled)
        buffer_format(text, "cancelled  %" PRIu64 " of the failed tasks\n",
                      status->view->cancelled);
    if (status->view && status->view->open)
        buffer_format(text, "open       for more tasks; `muster close %s` lets it end\n",
                      status->id);
    if (status->view && status->view->lacks_items && !status->page)
        add_field("missing", "the rest of its list; repeat its command with --resume", text);
    status_stages_describe(status->view, text);
}

/* A pool's job is a success if `muster wait` would exit with 0. */
static const char *brief_state_of(const struct status *status)
{
    struct error unimportant;
    if (status->ledger)
        return strcmp(status->state, "running") == 0 ? "running"
               : strcmp(status->state, "done") == 0  ? "success"
                                                     : "failed";
    if (!status->view->ended)
        return "running";
    return pool_job_waiter_status(status->view, &unimportant) == 0 ? "success" : "failed";
}

static void describe(struct status *status, enum status_form form, struct buffer *text)
{
    if (form == STATUS_JSON)
        json_add_line(as_json(status), text);
    else if (form == STATUS_BRIEF)
        buffer_format(text, "%s\n", brief_state_of(status));
    else
        add_details(status, text);
}

static int show_run(const struct run_catalog *run_catalog, const char *name, enum status_form form)
{
    const struct run_catalog_run *run = run_catalog_find(run_catalog, name);
    char *path = run ? run_catalog_path(run_catalog, run) : alloc_string(name);
    struct status status = {.id = name, .path = path};
    struct buffer text = {0};
    struct error error;
    const bool found = access(path, F_OK) == 0
                           ? read_status(&status, &error) &&
                                 (status.state || fail(&error, "%s holds no run yet", path))
                           : fail(&error, "there is no run %s; `muster status` lists them", name);
    if (found)
        describe(&status, form, &text);
    else
        console_say("%s", error.text);
    if (found && form == STATUS_DETAILS)
        failures_list_run(status.ledger, status.view ? status.view->id : status.job.id, &text);
    free_status(&status);
    free(path);
    return found ? console_print(&text) : CONSOLE_FAILED;
}

static bool describe_job(struct session *session, const Wire__Response *response,
                         enum status_form form, struct buffer *text, struct error *error)
{
    struct status status;
    take_job(&status, response, response->jobs[0]);
    describe(&status, form, text);
    const bool described = form != STATUS_DETAILS || !status.job.failed || status.view->hidden ||
                           failures_list_job(session, status.view, text, error);
    free_status(&status);
    return described;
}

/* A job's name goes before a file of that name, which is often the job's own program. */
static int show_job_or_file(const struct run_catalog *run_catalog, const char *name,
                            enum status_form form)
{
    const Wire__Request request = session_request_job(name);
    const bool may_be_file = !request.job && access(name, F_OK) == 0;
    if (!request.job && !home_has_pool())
        return show_run(run_catalog, name, form);
    struct session session;
    struct buffer text = {0};
    struct error error;
    /* An engine that polls takes any failure for the end of its workflow. */
    const bool waits = form == STATUS_BRIEF && !may_be_file;
    Wire__Response *response = (waits ? session_open_patiently : session_open)(&session, &error)
                                   ? session_ask(&session, &request, &error)
                                   : NULL;
    const bool described = response && describe_job(&session, response, form, &text, &error);
    session_close(&session);
    const int status = described                  ? console_print(&text)
                       : !response && may_be_file ? show_run(run_catalog, name, form)
                                                  : console_fail(&error);
    proto_free(response);
    buffer_free(&text);
    return status;
}

static bool is_listed(const char *list, const char *word)
{
    char *all = alloc_format(",%s,", list), *one = alloc_format(",%s,", word);
    const bool found = strstr(all, one);
    free(all);
    free(one);
    return found;
}

static void list(struct status_listing *listing, struct status *status)
{
    if (!listing->left || (listing->states && !is_listed(listing->states, status->state)) ||
        (listing->name && strcmp(listing->name, name_of(status)) != 0) ||
        (!strstr(buffer_text(&status->command), listing->search) &&
         !strstr(name_of(status), listing->search)))
        return;
    listing->left--;
    if (listing->json)
        json_array_append_new(listing->objects, as_json(status));
    else
        add_row(listing, status);
}

static bool list_jobs(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_jobs; i++) {
        struct status status;
        take_job(&status, page, page->jobs[i]);
        list(context, &status);
        free_status(&status);
    }
    return true;
}

static void list_runs(struct status_listing *listing, const struct run_catalog *run_catalog)
{
    for (size_t i = 0; listing->left && i < run_catalog->count; i++) {
        char *path = run_catalog_path(run_catalog, &run_catalog->runs[i]);
        struct status status = {.id = run_catalog->runs[i].id, .path = path};
        struct error error;
        if (!read_status(&status, &error)) {
            console_say("%s", error.text);
            listing->incomplete = true;
        } else if (status.state) {
            list(listing, &status);
        }
        free_status(&status);
        free(path);
    }
}

static bool check_states(const char *states, struct error *error)
{
    static const char known[] = "waiting,running,paused,stopping,done,failed,cancelled,halted,"
                                "stopped,incomplete,interrupted";
    char *names = alloc_string(states ? states : known), *rest = names;
    bool valid = true;
    for (const char *name; valid && (name = strsep(&rest, ","));)
        valid = is_listed(known, name) ||
                fail(error, "there is no state '%s'; they are %s", name, known);
    free(names);
    return valid;
}

static int show_all(const struct run_catalog *run_catalog, struct status_listing listing)
{
    const bool json = listing.json, filters = listing.states || listing.name || listing.search[0];
    listing.objects = json_array();
    struct error error;
    if (home_has_pool() &&
        !session_browse_once(WIRE__REQUEST__KIND__JOBS, list_jobs, &listing, &error)) {
        console_say("the pool's jobs are not listed: %s", error.text);
        listing.incomplete = true;
    }
    list_runs(&listing, run_catalog);
    if (json)
        json_add_line(json_incref(listing.objects), &listing.rows);
    else if (listing.rows.size == 0 && !listing.incomplete)
        console_say("%s", filters ? "no job or run matches" : "there are no runs yet");
    json_decref(listing.objects);
    return console_print(&listing.rows);
}

int command_status(size_t count, char *const *argv)
{
    bool json = false, brief = false;
    const char *limit = NULL;
    struct status_listing listing = {.search = "", .left = UINT64_MAX};
    struct flags flags = {
        "status", .help = &help, .max_operands = 1,
        .list = (const struct flag[]){
            {"--state", "STATE[,STATE]", "list only those in these states, such as running,failed",
             .value = &listing.states},
            {"--name", "NAME", "list only the jobs of that name", .value = &listing.name},
            {"--search", "TEXT", "list only those with TEXT in their command or name",
             .value = &listing.search},
            {"--limit", "N", "list only the first N", .value = &limit},
            {"--brief", NULL,
             "of one job, print only running, success or failed; this waits for a coordinator that "
             "is away",
             .given = &brief},
            {"--json", NULL, "print JSON", .given = &json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    const char *name = flags.operands[0];
    struct error error;
    if (!check_states(listing.states, &error) ||
        (limit && !units_count(limit, UNITS_MAX, &listing.left, &error)))
        return console_fail(&error);
    if (brief && (json || !name)) {
        console_say("--brief needs a job, and no --json");
        return CONSOLE_FAILED;
    }
    const enum status_form form = brief ? STATUS_BRIEF : json ? STATUS_JSON : STATUS_DETAILS;
    listing.json = json;
    struct run_catalog run_catalog = {0};
    home_read_run_catalog(&run_catalog);
    if (!name)
        flags.status = show_all(&run_catalog, listing);
    else if (run_catalog_find(&run_catalog, name))
        flags.status = show_run(&run_catalog, name, form);
    else
        flags.status = show_job_or_file(&run_catalog, name, form);
    run_catalog_free(&run_catalog);
    return flags.status;
}
