#include "node/worker/spawn_request.h"

#include "base/private_directory.h"
#include "core/needs.h"
#include "host/atomic_file.h"
#include "host/gpus.h"
#include "host/machine.h"
#include "host/sandbox/sandbox_init.h"
#include "input/template/handover.h"
#include "input/template/prelude.h"
#include "input/template/quote.h"
#include "wire/amount.h"
#include "wire/ending.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Past this the shell's share of the time is nil, and the order would hold the text twice. */
    SHORTCUT_MAX_BYTES = 32768,
    /* Output of a try that fails this quickly is dropped, as if it had been grouped. */
    RETRY_HOLD_MS = 200,
    /* A longer line leaves the node in parts, so that no link has to queue all of it. */
    REMOTE_LINE_MAX_BYTES = 1 << 20,
    RANGE_WORDS_BYTES = 60000, /* no further call of a range is added to an order with this many */
};

static void begin(struct spawn_request *request, const struct spawn_request_site *site,
                  const struct job_env *job)
{
    const Wire__Job *spec = job->spec;
    char *shell = spec->syntax->shell;
    *request = (struct spawn_request){.wire = WIRE__ORDER__INIT};
    request->wire.shell = job->shell_missing ? proto_borrow(machine_shell_by_name(shell)) : shell;
    request->wire.nice = spec->nice;
    request->wire.settings =
        (ProtobufCBinaryData){job->settings.size, (uint8_t *)job->settings.data};
    words_adopt(&request->variables, alloc_format("MUSTER_NODE=%s", site->node_name));
    if (spec->function)
        return; /* GNU parallel has no functions, and each variable costs every call. */
    const char *login = job->remote ? site->node_name : ":";
    const char *at = strrchr(login, '@');
    words_adopt(&request->variables, alloc_format("PARALLEL_SSHLOGIN=%s", login));
    words_adopt(&request->variables, alloc_format("PARALLEL_SSHHOST=%s", at ? at + 1 : login));
}

static void finish(struct spawn_request *request)
{
    if (request->wire.directory[0] && (!request->wire.make_directory || request->argv.count))
        words_adopt(&request->variables, alloc_format("PWD=%s", request->wire.directory));
    request->wire.command = buffer_text(request->wire.call ? &request->start : &request->command);
    request->wire.argv = request->argv.items;
    request->wire.n_argv = request->argv.count;
    request->wire.variables = request->variables.items;
    request->wire.n_variables = request->variables.count;
}

static char *keep_path(struct spawn_request *request, char *path)
{
    words_adopt(&request->paths, path);
    return path;
}

static const char *scratch_of(const struct spawn_request_site *site, const struct job_env *job)
{
    return job->sandbox.policy ? SANDBOX_TMP : site->spool;
}

/* NULL if the name is empty. */
static char *expand_path(struct spawn_request *request, const struct template *template,
                         const char *base)
{
    struct buffer name = {0};
    template_expand(template, &request->values, &name);
    char *path = NULL;
    if (name.size)
        path = keep_path(request, name.data[0] == '/' ? alloc_string(name.data)
                                                      : alloc_format("%s/%s", base, name.data));
    buffer_free(&name);
    return path;
}

/* NULL if the task has no directory of its own making. */
static char *expand_workdir(struct spawn_request *request, const struct spawn_request_site *site,
                            const struct job_env *job, const Wire__Task *task)
{
    const Wire__Job *spec = job->spec;
    if (strcmp(spec->workdir, "...") == 0)
        return keep_path(request, alloc_format("%s/work-%" PRIx64 "-%" PRIu64,
                                               scratch_of(site, job), spec->token, task->id));
    if (!job->job_templates.workdir)
        return NULL;
    return expand_path(request, job->job_templates.workdir,
                       job->remote ? job->directory : spec->directory);
}

static bool place(struct spawn_request *request, const struct spawn_request_site *site,
                  const struct job_env *job, const struct task_files *task_files,
                  const Wire__Task *task, struct error *error)
{
    const Wire__Job *spec = job->spec;
    request->values.out = task_files->draft;
    if (task_files->flow || (job->remote && !job->directory)) {
        request->wire.directory = task_files->private_dir;
        request->values.args = args_of(&task_files->args);
        return true;
    }
    char *workdir = expand_workdir(request, site, job, task);
    if (workdir || job->remote)
        request->wire.directory = workdir ? workdir : job->directory;
    request->wire.make_directory = workdir != NULL;
    if (job->remote || !job->job_templates.output)
        return true;
    char *output =
        expand_path(request, job->job_templates.output, workdir ? workdir : spec->directory);
    if (!output)
        return fail(error, "--output gives this task an empty name");
    /* The same on a resume, which so removes what a power cut left. */
    char owner[64];
    snprintf(owner, sizeof owner, "%" PRIx64 "-%" PRIu64 "+%" PRIu32, spec->token, task->seq,
             task->attempt);
    request->wire.output_path = output;
    request->values.out = request->wire.draft_path =
        keep_path(request, atomic_file_name(output, owner));
    return true;
}

/* A queued task gets its slot from the guardian, which puts it in place of a number that occurs
 * nowhere else in the task's words. That number has one 4, at its start, so it cannot overlap
 * itself. Returns false if the words have the request's mark for another reason. */
static bool is_free_of_mark(const struct spawn_request *request, const struct job_env *job,
                            struct template_values values)
{
    struct buffer text = {0};
    values.slot = 1;
    if (job->spec->function)
        job_templates_write_words(&job->job_templates, &values, &text);
    else
        job_templates_write_command(&job->job_templates, &values, &text);
    const bool is_free =
        !memmem(buffer_text(&text), text.size, request->slot_mark, strlen(request->slot_mark));
    buffer_free(&text);
    return is_free;
}

static void choose_slot_mark(struct spawn_request *request, const struct job_env *job)
{
    if (!request->wire.takes_lane || !(template_uses(job->job_templates.command) & TEMPLATE_SLOT))
        return;
    uint32_t mark = 4070000000;
    do {
        snprintf(request->slot_mark, sizeof request->slot_mark, "%" PRIu32, ++mark);
    } while (strchr(request->slot_mark + 1, '4') ||
             !is_free_of_mark(request, job, request->values));
    request->values.slot = mark;
    request->wire.slot_mark = request->slot_mark;
}

static void write_command(struct spawn_request *request, const struct spawn_request_site *site,
                          const struct job_env *job, const Wire__Task *task)
{
    const Wire__Syntax__Handover handover = job->spec->syntax->handover;
    /* Without --cat or --fifo, it is a name that the task may use for a scratch file. */
    const char *path =
        keep_path(request, handover_path(job->spec, scratch_of(site, job), task->id));
    words_adopt(&request->variables, alloc_format(HANDOVER_VARIABLE "=%s", path));
    if (handover != WIRE__SYNTAX__HANDOVER__STDIN)
        request->values.block_path = path;
    choose_slot_mark(request, job);
    job_templates_write_command(&job->job_templates, &request->values, &request->command);
    if (request->values.block_path) {
        private_directory_restore(site->spool); /* a failure shows when the block is written */
        handover_wrap(handover, &request->command);
    }
    prelude_wrap(job->spec->syntax, &request->command);
}

/* Appends the words of PROGRAM:NAME ARGUMENT... to the calls, less the program. */
static void add_call(struct spawn_request *request, const struct buffer *words, size_t program_size)
{
    uint32_t count = 0;
    for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1)
        count++;
    buffer_add(&request->call_words, &count, sizeof count);
    buffer_add(&request->call_words, words->data + program_size + 1,
               words->size - program_size - 1);
    request->call.count++;
    request->call.words =
        (ProtobufCBinaryData){request->call_words.size, (uint8_t *)request->call_words.data};
}

/* It stops at a task that needs an order of its own, which the core then starts afresh. */
static void add_later_calls(struct spawn_request *request, const struct job_env *job,
                            struct range_reader *range, struct buffer *words)
{
    const size_t program_size = strlen(request->call.program);
    struct template_values values = request->values;
    while (request->call_words.size < RANGE_WORDS_BYTES && range_next(range)) {
        values.seq = range->task.seq;
        values.args = values.stored = job_templates_values(&job->job_templates, &range->task).args;
        buffer_clear(words);
        if (!job_templates_write_words(&job->job_templates, &values, words) ||
            words->size > RANGE_WORDS_BYTES ||
            strrchr(buffer_text(words), ':') != words->data + program_size ||
            memcmp(words->data, request->call.program, program_size) != 0 ||
            (request->slot_mark[0] && !is_free_of_mark(request, job, values)))
            return;
        add_call(request, words, program_size);
    }
}

/* The order's command is then only for people to read. */
static bool write_first_call(struct spawn_request *request, const struct job_env *job,
                             struct buffer *words, struct error *error)
{
    choose_slot_mark(request, job);
    if (!job_templates_write_words(&job->job_templates, &request->values, words))
        return fail(error, "a --plus pattern takes too many steps on this value");
    const char *colon = strrchr(buffer_text(words), ':');
    if (!colon || colon == words->data)
        return fail(error, "the function is not given as PROGRAM:NAME");
    for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1) {
        buffer_add_text(&request->command, at ? " " : "");
        buffer_add_text(&request->command, words->data + at);
    }
    words_adopt(&request->argv, alloc_bytes(words->data, (size_t)(colon - words->data)));
    request->call.program = request->argv.items[0];
    quote_word_in(quote_dialect_of(job->spec->syntax->shell), &request->start,
                  request->call.program);
    add_call(request, words, (size_t)(colon - words->data));
    return true;
}

static bool write_calls(struct spawn_request *request, const struct job_env *job,
                        const struct attempt_start *start, struct range_reader *range,
                        struct error *error)
{
    request->call = (Wire__Call)WIRE__CALL__INIT;
    request->call.job = start->job;
    request->call.gpus = start->gpus;
    request->call.seq = range->task.seq;
    request->call.attempt = range->task.attempt;
    request->call.must_return = job->spec->executor;
    request->call.shows_errors = job->spec->executor && job->spec->keeps_results;
    request->wire.call = &request->call;
    struct buffer words = {0};
    const bool written = write_first_call(request, job, &words, error);
    if (written && job->spec->capture == WIRE__JOB__CAPTURE__GROUP && !job->job_templates.workdir &&
        !job->job_templates.output)
        add_later_calls(request, job, range, &words);
    buffer_free(&words);
    /* The process may be in another task's directory. */
    if ((job->job_templates.workdir || job->spec->keeps_results) && !request->wire.directory[0])
        request->wire.directory = job->spec->directory;
    return written;
}

static bool is_set_by_user(const struct job_env *job, const char *name)
{
    const size_t size = strlen(name);
    for (size_t i = 0; i < job->spec->n_variables; i++)
        if (strncmp(job->spec->variables[i], name, size) == 0 &&
            job->spec->variables[i][size] == '=')
            return true;
    return strstr(job->spec->setup, name) || (!job->remote && getenv(name));
}

/* Most libraries heed the first unless their own is set, so a user's choice of it stands for all.
 */
static void limit_threads(struct spawn_request *request, const struct job_env *job,
                          struct needs needs)
{
    static const char *const names[] = {AMOUNT_THREAD_VARIABLES};
    const uint64_t cpus = needs_amount(needs, AMOUNT_CPUS);
    if (!cpus || is_set_by_user(job, names[0]))
        return;
    char count[24];
    snprintf(count, sizeof count, "=%" PRIu64, MAX(cpus / AMOUNT_PER_CPU, 1));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i && is_set_by_user(job, names[i]))
            continue;
        struct buffer variable = {0};
        buffer_add_text(&variable, names[i]);
        buffer_add_text(&variable, count);
        words_adopt(&request->variables, buffer_take(&variable));
    }
}

static void set_variables(struct spawn_request *request, const struct job_env *job,
                          const struct attempt_start *start)
{
    const Wire__Job *spec = job->spec;
    struct words *variables = &request->variables;
    if (job->remote && !spec->login_directory)
        words_adopt(variables, alloc_format("MUSTER_JOB=%" PRIu64, stage_id_number(start->job)));
    if (!spec->function) {
        words_adopt(variables, alloc_format("MUSTER_SEQ=%" PRIu64, start->task->seq));
        words_adopt(variables, alloc_format("MUSTER_ATTEMPT=%" PRIu32, start->task->attempt));
        words_adopt(variables, alloc_format("PARALLEL_SEQ=%" PRIu64, start->task->seq));
    }
    /* The leases of one start differ as its tasks' ids do, so this number is the same for the whole
     * group, and new at each start. */
    if (spec->as_one)
        words_adopt(variables, alloc_format("MUSTER_GROUP=%" PRIu64 ",%" PRIu64 ",%" PRIu32 ",0",
                                            spec->token ^ (start->task->lease - start->task->id),
                                            start->total, start->task->attempt));
    for (size_t i = 0; flow_of(start->task) && i < flow_of(start->task)->n_variables; i++)
        words_add(variables, flow_of(start->task)->variables[i]);
    const Wire__TaskSpec *own = start->task->spec;
    for (size_t i = 0; own && i < own->n_needs; i++)
        if (own->needs[i]->name[0] == AMOUNT_LABEL_MARK)
            words_adopt(variables,
                        alloc_format("PARALLEL_ARGHOSTGROUPS=%s", own->needs[i]->name + 1));
    request->wire.slot_variable = spec->slot_variable;
}

static void skip_shell_if_safe(struct spawn_request *request, const struct job_env *job)
{
    const Wire__Job *spec = job->spec;
    if (spec->syntax->verbatim)
        for (size_t i = 0; i < spec->n_command; i++)
            words_add(&request->argv, spec->command[i]);
    /* In another directory the shell has PWD to set. */
    else if (!request->wire.make_directory)
        shortcut_split(job->shortcut, buffer_text(&request->command), &request->argv);
}

static void connect_streams(struct spawn_request *request, const struct job_env *job,
                            const struct task_files *task_files, const Wire__Task *task)
{
    const Wire__Job *spec = job->spec;
    Wire__Order *wire = &request->wire;
    const bool inherits = spec->capture == WIRE__JOB__CAPTURE__INHERIT;
    wire->capture = inherits && job->remote ? WIRE__JOB__CAPTURE__STREAM : spec->capture;
    if (spec->capture == WIRE__JOB__CAPTURE__STREAM &&
        task->attempt != ending_tries(spec, task->spec))
        wire->hold_ms = RETRY_HOLD_MS;
    /* A question does not end its line. */
    wire->max_line_bytes = spec->reads_terminal ? 1 : job->remote ? REMOTE_LINE_MAX_BYTES : 0;
    wire->live_input = spec->live_input;
    request->input_parts = task_input_describe(&task_files->input, task, wire);
}

struct template_values spawn_request_values(const struct job_env *job,
                                            const struct attempt_start *start)
{
    struct template_values values = job_templates_values(&job->job_templates, start->task);
    values.slot = start->slot;
    values.slots = start->slots;
    values.total = start->total;
    return values;
}

bool spawn_request_for_task(struct spawn_request *request, const struct spawn_request_site *site,
                            const struct job_env *job, const struct task_files *task_files,
                            const struct attempt_start *start, struct error *error)
{
    const Wire__Job *spec = job->spec;
    struct range_reader range;
    range_open(&range, start->task, NULL);
    range_next(&range);
    const Wire__Task first = range.task, *task = &first;
    struct attempt_start start_of_first = *start;
    start_of_first.task = task;
    begin(request, site, job);
    request->values = spawn_request_values(job, &start_of_first);
    request->wire.takes_lane = start->slots && !spec->needs_slot;
    if (!place(request, site, job, task_files, task, error))
        return false;
    if (!spec->function)
        write_command(request, site, job, task);
    else if (!write_calls(request, job, start, &range, error))
        return false;
    if (request->command.size > SPAWN_REQUEST_COMMAND_MAX_BYTES)
        return fail(error, "the command is too long: it has %zu bytes, and the limit is %d",
                    request->command.size, SPAWN_REQUEST_COMMAND_MAX_BYTES);
    if (!spec->function && request->command.size <= SHORTCUT_MAX_BYTES)
        skip_shell_if_safe(request, job);
    set_variables(request, job, start);
    limit_threads(request, job, (struct needs){spec, task->spec});
    gpus_confine(site->gpus, start->gpus, &request->variables);

    Wire__Order *wire = &request->wire;
    connect_streams(request, job, task_files, task);
    job_sandbox_confine_task(&job->sandbox, start->gpus, wire);
    if (wire->sandbox.len && task_files->private_dir)
        wire->private_directory = task_files->private_dir;
    if (wire->sandbox.len && task->n_input)
        return fail(error, "a confined task cannot take a file of this machine as its input");
    wire->lanes = start->lanes;
    wire->announces = start->slots > 0; /* a comparison has none */
    wire->stops_queue = start->stops_queue;
    wire->adopt_orphans =
        spec->timeout_ms || spec->timeout_percent > 0 || (task->spec && task->spec->timeout_ms);
    if (job->environment_path)
        wire->environment_path = job->environment_path;
    finish(request);
    return true;
}

void spawn_request_for_setup(struct spawn_request *request, const struct spawn_request_site *site,
                             const struct job_env *job)
{
    begin(request, site, job);
    if (job->remote) {
        request->wire.directory = job->base ? job->base : job->directory;
        request->wire.environment_path = job->environment_path;
    }
    const enum quote_dialect dialect = quote_dialect_of(job->spec->syntax->shell);
    buffer_add_text(&request->command, "eval ");
    quote_word_in(dialect, &request->command, job->spec->setup);
    buffer_add_text(&request->command, " && /usr/bin/env -0 >");
    quote_word_in(dialect, &request->command,
                  job->sandbox.policy ? SANDBOX_ENVIRONMENT : job->environment_path);
    job_sandbox_confine_one(&job->sandbox, WIRE__SANDBOX__USE__SETUP, WIRE__MOUNT__KIND__READ, NULL,
                            &request->sandbox, &request->wire);
    finish(request);
}

char *spawn_request_take_command(struct spawn_request *request)
{
    struct buffer shown = {0};
    const char *rest = buffer_text(&request->command);
    for (const char *mark; request->slot_mark[0] && (mark = strstr(rest, request->slot_mark));
         rest = mark + strlen(request->slot_mark))
        buffer_format(&shown, "%.*s{%%}", (int)(mark - rest), rest);
    if (!shown.size)
        return buffer_take(&request->command);
    buffer_add_text(&shown, rest);
    return buffer_take(&shown);
}

void spawn_request_free(struct spawn_request *request)
{
    buffer_free(&request->command);
    buffer_free(&request->call_words);
    buffer_free(&request->start);
    buffer_free(&request->sandbox);
    words_free(&request->argv);
    words_free(&request->variables);
    words_free(&request->paths);
    free(request->input_parts);
}
