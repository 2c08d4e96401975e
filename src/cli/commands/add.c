/* `muster add` gives one task to an open job, and prints the task's number. */
#include "base/console.h"
#include "cli/add_flow.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "link/certificate.h"
#include "spec/options/flags.h"
#include "spec/options/options_values.h"
#include "wire/args.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster add JOB [OPTION]... [--] PROGRAM [ARGUMENT]...",
    .description = "Adds one task to a job from `muster submit --open`, and prints the task's "
                   "number once it is durable. Its words run as they are, and no shell or {} "
                   "expands them. What it does not set, it takes from the job.",
    .epilogue =
        "Example:\n"
        "  job=$(muster submit --open)\n"
        "  first=$(muster add \"$job\" --input words --output sorted sort -o sorted words)\n"
        "  muster add \"$job\" --after \"$first\" --input sorted uniq -c sorted"};

/* The options as they were typed. */
struct add_options {
    struct words after;
    const char *cpus, *mem, *gpus, *retries;
    struct words needs;
    bool gives_values;
    struct add_flow flow;
};

/* The task, and the memory to which it points. */
struct addition {
    Wire__Task task;
    Wire__TaskSpec spec;
    struct options_amounts needs;
    struct buffer after; /* of uint64_t */
    struct buffer args;
};

static bool read_option(const char *name, const char *text, options_reader *read, void *field,
                        struct error *error)
{
    return !text || read(text, field, error) || fail(error, "%s: %s", name, error->text);
}

static bool read_after(const char *text, void *after, struct error *error)
{
    char *list = alloc_string(text), *rest = list;
    bool valid = true;
    for (const char *item; valid && (item = strsep(&rest, ","));) {
        uint64_t id = 0;
        valid = pool_job_parse_id(item, &id) ||
                fail(error, "'%s' is no task's number; they count from 1", item);
        buffer_add(after, &id, sizeof id);
    }
    free(list);
    return valid;
}

static bool read_spec(struct addition *addition, const struct add_options *options,
                      struct error *error)
{
    Wire__TaskSpec *spec = &addition->spec;
    struct options_amounts *needs = &addition->needs;
    bool valid =
        read_option("--cpus", options->cpus, options_read_cpus, needs, error) &&
        read_option("--mem", options->mem, options_read_mem, needs, error) &&
        read_option("--gpus", options->gpus, options_read_gpus, needs, error) &&
        read_option("--retries", options->retries, options_read_count, &spec->tries, error);
    for (size_t i = 0; valid && i < options->needs.count; i++)
        valid = read_option("--need", options->needs.items[i], options_read_amount, needs, error);
    for (size_t i = 0; valid && i < options->after.count; i++)
        valid =
            read_option("--after", options->after.items[i], read_after, &addition->after, error);
    /* For `submit`, 0 means no limit, and in a TaskSpec it means the job's. */
    if (options->retries && !spec->tries)
        spec->tries = UINT32_MAX;
    spec->needs = needs->pointers;
    spec->n_needs = needs->count;
    spec->after = (uint64_t *)(void *)addition->after.data;
    spec->n_after = addition->after.size / sizeof(uint64_t);
    return valid;
}

static bool describe(struct addition *addition, const struct add_options *options, size_t count,
                     char *const *words, struct error *error)
{
    if (!count || (!options->gives_values && !words[0][0]))
        return fail(error, "add needs a command after the job; see `muster add --help`");
    for (size_t i = 0; i < count; i++)
        args_add(&addition->args, words[i], strlen(words[i]), i == 0);
    addition->task.attempt = 1;
    addition->task.args =
        (ProtobufCBinaryData){addition->args.size, (uint8_t *)addition->args.data};
    addition->task.spec = &addition->spec;
    addition->spec.key = certificate_random_id();
    addition->spec.command = proto_borrow(words);
    addition->spec.n_command = options->gives_values ? 0 : count;
    return read_spec(addition, options, error) &&
           (wire__task__get_packed_size(&addition->task) <= VALIDATE_MAX_TASK_BYTES ||
            fail(error, "a task's words and predecessors pass %d bytes", VALIDATE_MAX_TASK_BYTES));
}

static bool add(struct session *session, uint64_t job, const Wire__Task *given,
                const struct add_flow *flow, uint64_t *id, struct error *error)
{
    /* Only the ledger tells a job that has ended from one that never was. */
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, job);
    session->patient = true;
    Wire__Response *response = session_ask(session, &request, error);
    Wire__Task *task = proto_copy(given);
    const bool added = response && add_flow_apply(flow, session, job, task, error) &&
                       session_add_task(session, job, task, id, error);
    proto_free(task);
    proto_free(response);
    return added;
}

static int send_task(uint64_t job, const Wire__Task *task, const struct add_flow *flow)
{
    struct session session;
    struct error error;
    uint64_t id;
    const bool added =
        session_open(&session, &error) && add(&session, job, task, flow, &id, &error);
    session_close(&session);
    if (added)
        return console_print_format("%" PRIu64 "\n", id);
    console_say("cannot add to job %" PRIu64 ": %s", job, error.text);
    return CONSOLE_FAILED;
}

int command_add(size_t count, char *const *argv)
{
    struct add_options options = {0};
    struct flags flags = {
        "add", .help = &help, .ends_at_operand = true,
        .list = (const struct flag[]){
            {"--after", "ID[,ID]...", "start only once those tasks have succeeded",
             .values = &options.after},
            {"--input", "NAME", "a file or directory that it reads: an --after task's, or yours",
             .values = &options.flow.inputs},
            {"--output", "NAME", "one that it makes; a result that is known is then reused",
             .values = &options.flow.outputs},
            {"--stdin", "ID", "give it that task's standard output as input",
             .values = &options.flow.stdin_tasks},
            {"--force", NULL, "run it even if its result is known", .given = &options.flow.forces},
            {"--cpus", "N", "the cores that it reserves", .value = &options.cpus},
            {"--mem", "SIZE", "the memory that it reserves", .value = &options.mem},
            {"--gpus", "N", "the GPUs that it reserves", .value = &options.gpus},
            {"--need", "NAME[=N]", "any other resource that it reserves", .values = &options.needs},
            {"--retries", "N", "try it up to N times", .value = &options.retries},
            {"--values", NULL, "the words are values for the job's own command or function",
             .given = &options.gives_values},
            {0},
        }};
    struct addition addition = {.task = WIRE__TASK__INIT, .spec = WIRE__TASK_SPEC__INIT};
    struct error error;
    uint64_t job;
    if (job_operand_parse(&flags, count, argv, &job))
        flags.status =
            describe(&addition, &options, count - flags.taken, argv + flags.taken, &error)
                ? send_task(job, &addition.task, &options.flow)
                : console_fail(&error);
    options_amounts_free(&addition.needs);
    buffer_free(&addition.after);
    buffer_free(&addition.args);
    words_free(&options.after);
    words_free(&options.needs);
    add_flow_free(&options.flow);
    return flags.status;
}
