#include "node/worker/spawn_request.h"

#include "base/private_directory.h"
#include "host/atomic_file.h"
#include "host/gpus.h"
#include "host/machine.h"
#include "input/template/handover.h"
#include "input/template/prelude.h"
#include "input/template/quote.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Past this the shell's share of the time is nil, and the order would hold the text twice. */
    SHORTCUT_MAX_BYTES = 32768,
    /* Output of a try that fails this quickly is dropped, as if it had been grouped. */
    RETRY_HOLD_MS = 200,
    /* A longer line leaves the node in parts, so that no link has to queue all of it. */
    AWAY_LINE_MAX_BYTES = 1 << 20,
};

static void begin(struct order *order, const struct order_site *site, const struct lodging *job)
{
    const Wire__Job *spec = job->spec;
    char *shell = spec->syntax->shell;
    *order = (struct order){.wire = WIRE__ORDER__INIT, .input = WIRE__RANGE__INIT};
    order->wire.shell = job->shell_missing ? proto_borrow(machine_shell_by_name(shell)) : shell;
    order->wire.nice = spec->nice;
    order->wire.settings = spec->settings;
    words_adopt(&order->variables, alloc_format("MUSTER_NODE=%s", site->node_name));
    const char *login = job->away ? site->node_name : ":";
    const char *at = strrchr(login, '@');
    words_adopt(&order->variables, alloc_format("PARALLEL_SSHLOGIN=%s", login));
    words_adopt(&order->variables, alloc_format("PARALLEL_SSHHOST=%s", at ? at + 1 : login));
}

static void finish(struct order *order)
{
    if (order->wire.directory[0] && (!order->wire.make_directory || order->wire.call))
        words_adopt(&order->variables, alloc_format("PWD=%s", order->wire.directory));
    order->wire.command = buffer_text(order->wire.call ? &order->start : &order->command);
    order->wire.argv = order->argv.items;
    order->wire.n_argv = order->argv.count;
    order->wire.variables = order->variables.items;
    order->wire.n_variables = order->variables.count;
}

static char *keep_path(struct order *order, char *path)
{
    words_adopt(&order->paths, path);
    return path;
}

/* NULL if the name is empty. */
static char *expand_path(struct order *order, const struct template *template, const char *base)
{
    struct buffer name = {0};
    template_expand(template, &order->values, &name);
    char *path = NULL;
    if (name.size)
        path = keep_path(order, name.data[0] == '/' ? alloc_string(name.data)
                                                    : alloc_format("%s/%s", base, name.data));
    buffer_free(&name);
    return path;
}

/* NULL if the task has no directory of its own making. */
static char *expand_workdir(struct order *order, const struct order_site *site,
                            const struct lodging *job, const Wire__Task *task)
{
    const Wire__Job *spec = job->spec;
    if (strcmp(spec->workdir, "...") == 0)
        return keep_path(order, alloc_format("%s/work-%" PRIx64 "-%" PRIu64, site->spool,
                                             spec->token, task->id));
    if (!job->recipe.workdir)
        return NULL;
    return expand_path(order, job->recipe.workdir, job->away ? job->directory : spec->directory);
}

static bool place(struct order *order, const struct order_site *site, const struct lodging *job,
                  const struct stage *stage, const Wire__Task *task, struct error *error)
{
    const Wire__Job *spec = job->spec;
    order->values.out = stage->draft;
    if (job->away && !job->directory) {
        order->wire.directory = stage->room;
        order->values.args = args_of(&stage->args);
        return true;
    }
    char *workdir = expand_workdir(order, site, job, task);
    if (workdir || job->away)
        order->wire.directory = workdir ? workdir : job->directory;
    order->wire.make_directory = workdir != NULL;
    if (job->away || !job->recipe.output)
        return true;
    char *output = expand_path(order, job->recipe.output, workdir ? workdir : spec->directory);
    if (!output)
        return fail(error, "--output gives this task an empty name");
    /* The same on a resume, which so removes what a power cut left. */
    char owner[64];
    snprintf(owner, sizeof owner, "%" PRIx64 "-%" PRIu64 "+%" PRIu32, spec->token, task->seq,
             task->attempt);
    order->wire.output_path = output;
    order->values.out = order->wire.draft_path = keep_path(order, draft_name(output, owner));
    return true;
}

static void write_command(struct order *order, const struct order_site *site,
                          const struct lodging *job, const Wire__Task *task)
{
    const Wire__Syntax__Handover handover = job->spec->syntax->handover;
    /* Without --cat or --fifo, it is a name that the task may use for a scratch file. */
    const char *path = keep_path(order, handover_path(job->spec, site->spool, task->id));
    words_adopt(&order->variables, alloc_format(HANDOVER_VARIABLE "=%s", path));
    if (handover != WIRE__SYNTAX__HANDOVER__STDIN)
        order->values.block_path = path;
    template_expand(job->recipe.command, &order->values, &order->command);
    if (order->values.block_path) {
        private_directory_restore(site->spool); /* a failure shows when the block is written */
        handover_wrap(handover, &order->command);
    }
    prelude_wrap(job->spec->syntax, &order->command);
}

/* The order's command is then only for people to read. */
static bool write_call(struct order *order, const struct lodging *job, const struct effect *start,
                       struct error *error)
{
    struct buffer *words = &order->call_words;
    if (!template_expand_words(job->recipe.command, &order->values, words))
        return fail(error, "a --plus pattern takes too many steps on this value");
    const char *colon = strrchr(words->data, ':');
    if (!colon || colon == words->data)
        return fail(error, "the function is not given as PROGRAM:NAME");
    for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1) {
        buffer_add_text(&order->command, at ? " " : "");
        buffer_add_text(&order->command, words->data + at);
    }
    words_adopt(&order->argv, alloc_bytes(words->data, (size_t)(colon - words->data)));
    quote_word_in(quote_dialect_of(job->spec->syntax->shell), &order->start, order->argv.items[0]);
    order->call = (Wire__Call)WIRE__CALL__INIT;
    order->call.job = start->job;
    order->call.gpus = start->gpus;
    order->call.seq = start->task->seq;
    order->call.attempt = start->task->attempt;
    order->call.words = (ProtobufCBinaryData){words->size, (uint8_t *)words->data};
    order->wire.call = &order->call;
    /* The process may be in another task's directory. */
    if (job->recipe.workdir && !order->wire.directory[0])
        order->wire.directory = job->spec->directory;
    return true;
}

static void set_variables(struct order *order, const Wire__Job *spec, const struct effect *start)
{
    struct words *variables = &order->variables;
    if (!spec->function) {
        words_adopt(variables, alloc_format("MUSTER_SEQ=%" PRIu64, start->task->seq));
        words_adopt(variables, alloc_format("MUSTER_ATTEMPT=%" PRIu32, start->task->attempt));
        words_adopt(variables, alloc_format("PARALLEL_SEQ=%" PRIu64, start->task->seq));
    }
    /* The leases of one start differ as its tasks' ids do, which gives that start a room. */
    if (spec->as_one)
        words_adopt(variables, alloc_format("MUSTER_GROUP=%" PRIu64 ",%" PRIu64 ",%" PRIu32 ",0",
                                            spec->token ^ (start->task->lease - start->task->id),
                                            start->total, start->task->attempt));
    if (spec->slot_variable[0])
        words_adopt(variables, alloc_format("%s=%" PRIu32, spec->slot_variable, start->slot - 1));
}

static void connect_streams(struct order *order, const struct lodging *job,
                            const struct stage *stage, const Wire__Task *task)
{
    const Wire__Job *spec = job->spec;
    Wire__Order *wire = &order->wire;
    const bool inherits = spec->capture == WIRE__JOB__CAPTURE__INHERIT;
    wire->capture = inherits && job->away ? WIRE__JOB__CAPTURE__STREAM : spec->capture;
    if (spec->capture == WIRE__JOB__CAPTURE__STREAM && task->attempt != spec->tries)
        wire->hold_ms = RETRY_HOLD_MS;
    wire->max_line_bytes = job->away ? AWAY_LINE_MAX_BYTES : 0;
    wire->input = task->input;
    wire->n_input = task->n_input;
    if (stage->input_path) {
        order->input.path = stage->input_path;
        order->input.size = task->input_blob->size;
    } else if (task->input_data.len) {
        order->input.data = task->input_data;
        order->input.size = task->input_data.len;
    } else {
        return;
    }
    order->inputs[0] = &order->input;
    wire->input = order->inputs;
    wire->n_input = 1;
}

struct template_values order_values(const struct lodging *job, const struct effect *start)
{
    struct template_values values = recipe_values(&job->recipe, start->task);
    values.slot = start->slot;
    values.slots = start->slots;
    values.total = start->total;
    return values;
}

bool order_for_task(struct order *order, const struct order_site *site, const struct lodging *job,
                    const struct stage *stage, const struct effect *start, struct error *error)
{
    const Wire__Job *spec = job->spec;
    const Wire__Task *task = start->task;
    begin(order, site, job);
    order->values = order_values(job, start);
    if (!place(order, site, job, stage, task, error))
        return false;
    if (!spec->function)
        write_command(order, site, job, task);
    else if (!write_call(order, job, start, error))
        return false;
    if (order->command.size > ORDER_COMMAND_MAX_BYTES)
        return fail(error, "the command is too long: it has %zu bytes, and the limit is %d",
                    order->command.size, ORDER_COMMAND_MAX_BYTES);
    /* In another directory the shell has PWD to set. */
    if (!spec->function && !order->wire.make_directory &&
        order->command.size <= SHORTCUT_MAX_BYTES &&
        !shortcut_split(job->shortcut, buffer_text(&order->command), &order->argv))
        words_free(&order->argv);
    set_variables(order, spec, start);
    gpus_confine(site->gpus, start->gpus, &order->variables);

    Wire__Order *wire = &order->wire;
    connect_streams(order, job, stage, task);
    wire->lanes = start->queued ? start->slots : 0;
    wire->adopt_orphans = spec->timeout_ms || spec->timeout_percent > 0;
    if (job->environment_path)
        wire->environment_path = job->environment_path;
    finish(order);
    return true;
}

void order_for_setup(struct order *order, const struct order_site *site, const struct lodging *job)
{
    begin(order, site, job);
    if (job->away) {
        order->wire.directory = job->base ? job->base : job->directory;
        order->wire.environment_path = job->environment_path;
    }
    const enum quote_dialect dialect = quote_dialect_of(job->spec->syntax->shell);
    buffer_add_text(&order->command, "eval ");
    quote_word_in(dialect, &order->command, job->spec->setup);
    buffer_add_text(&order->command, " && /usr/bin/env -0 >");
    quote_word_in(dialect, &order->command, job->environment_path);
    finish(order);
}

void order_free(struct order *order)
{
    buffer_free(&order->command);
    buffer_free(&order->call_words);
    buffer_free(&order->start);
    words_free(&order->argv);
    words_free(&order->variables);
    words_free(&order->paths);
}
