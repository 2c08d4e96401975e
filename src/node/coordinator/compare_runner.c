#include "node/coordinator/compare_runner.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/guardian/capture.h"
#include "store/pins.h"
#include "wire/args.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Between the slots of tasks and those of --setup. */
enum { FIRST_SLOT = 1 << 19, SLOT_COUNT = 1 << 19, SHOWN_BYTES = 200, CHECK_MS = 1000 };

#define FIRST_JOB (UINT64_C(1) << 63)

/* One job's comparisons, of which the core asks for one at a time. */
struct comparer {
    uint64_t job;
    uint32_t serial; /* gives it a job and a slot in the runner */
    bool prepared;
    char *scratch;      /* holds the two files; NULL between comparisons */
    struct words paths; /* that, and the stored files that its links lead to */
    struct buffer args;
    struct error error; /* empty unless the comparison cannot be made */
    uint64_t deadline_ms;
};

struct compare_runner {
    struct node *node;
    struct map comparers; /* by job */
    uint32_t serials;
    uv_timer_t timer;
};

static void order(const struct compare_runner *compare_runner, struct effect effect)
{
    runner_act(node_runner(compare_runner->node), &effect);
}

static void clear_scratch(struct comparer *comparer)
{
    if (comparer->scratch)
        file_remove_tree(comparer->scratch);
    free(comparer->scratch);
    comparer->scratch = NULL;
    comparer->deadline_ms = NEVER;
    words_free(&comparer->paths);
    buffer_free(&comparer->args);
}

static void comparer_free(void *pointer)
{
    clear_scratch(pointer);
    free(pointer);
}

static void dismiss(struct compare_runner *compare_runner, struct comparer *comparer)
{
    order(compare_runner, (struct effect){EFFECT_KILL, .slot = FIRST_SLOT + comparer->serial});
    order(compare_runner, (struct effect){EFFECT_FORGET, .job = FIRST_JOB + comparer->serial});
    comparer_free(map_take(&compare_runner->comparers, comparer->job));
}

static void answer(struct compare_runner *compare_runner, struct comparer *comparer, bool same)
{
    const struct error error = comparer->error;
    struct event event = {EVENT_COMPARED,
                          .compared = {.job = comparer->job,
                                       .same = same,
                                       .trouble = error.text[0] ? error.text : NULL}};
    if (event.compared.trouble)
        dismiss(compare_runner, comparer);
    else
        clear_scratch(comparer);
    node_step(compare_runner->node, &event);
}

static struct comparer *find_overdue(const struct compare_runner *compare_runner)
{
    size_t cursor = 0;
    struct comparer *comparer;
    while ((comparer = map_next(&compare_runner->comparers, &cursor)) &&
           comparer->deadline_ms > clock_steady_ms()) {
    }
    return comparer;
}

static void on_timer(uv_timer_t *timer)
{
    struct compare_runner *compare_runner = timer->data;
    for (struct comparer *comparer; (comparer = find_overdue(compare_runner));) {
        if (!comparer->error.text[0])
            error_format(&comparer->error, "it ran for %d s", COMPARE_RUNNER_TIMEOUT_S);
        answer(compare_runner, comparer, false);
    }
    if (compare_runner->comparers.count == 0)
        uv_timer_stop(timer);
}

static void start(struct compare_runner *compare_runner, struct comparer *comparer)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.id = task.seq = task.attempt = 1;
    task.args = (ProtobufCBinaryData){comparer->args.size, (uint8_t *)comparer->args.data};
    comparer->deadline_ms = clock_steady_ms() + COMPARE_RUNNER_TIMEOUT_S * UINT64_C(1000);
    order(compare_runner,
          (struct effect){EFFECT_START, .start = {.job = FIRST_JOB + comparer->serial,
                                                  .task = &task,
                                                  .slot = FIRST_SLOT + comparer->serial}});
}

/* The command has the job's basefiles and environment, and its directory if that is here. */
static struct comparer *open_comparer(struct compare_runner *compare_runner, uint64_t job,
                                      const Wire__Job *spec)
{
    struct comparer *comparer = alloc_zeroed(1, sizeof *comparer);
    *comparer = (struct comparer){
        .job = job, .serial = compare_runner->serials++ % SLOT_COUNT, .deadline_ms = NEVER};
    map_put(&compare_runner->comparers, job, comparer);
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    syntax.shell = spec->syntax->shell;
    syntax.width = 2;
    Wire__Job own = WIRE__JOB__INIT;
    own.syntax = &syntax;
    own.command = proto_borrow(&spec->compare);
    own.n_command = own.tries = 1;
    own.directory = spec->directory;
    own.login_directory = access(spec->directory, X_OK) != 0;
    own.owner = spec->owner;
    own.confined = spec->confined;
    own.setup = spec->setup;
    own.variables = spec->variables;
    own.n_variables = spec->n_variables;
    own.basefiles = spec->basefiles;
    own.n_basefiles = spec->n_basefiles;
    /* Only the programs that it names, since this node may have no compiler. */
    own.programs = alloc_zeroed(spec->n_programs + 1, sizeof(Wire__Program *));
    for (size_t i = 0; i < spec->n_programs; i++)
        if (strstr(spec->compare, spec->programs[i]->name) ||
            strstr(spec->setup, spec->programs[i]->name))
            own.programs[own.n_programs++] = spec->programs[i];
    runner_prepare_comparisons(node_runner(compare_runner->node), FIRST_JOB + comparer->serial,
                               &own, &comparer->paths);
    free(own.programs);
    uv_timer_start(&compare_runner->timer, on_timer, CHECK_MS, CHECK_MS);
    return comparer;
}

static bool put_out(struct comparer *comparer, struct store *store, const Wire__Output *output,
                    const char *path)
{
    char *stored = store_locate(store, output->blob);
    const bool put = stored ? symlink(stored, path) == 0
                            : !output->blob && file_create(path, O_EXCL, 0600, output->data.data,
                                                           output->data.len);
    if (stored)
        words_adopt(&comparer->paths, stored);
    return put;
}

/* Each file keeps the last part of its name, by which a program may tell its format. */
static bool set_scratch(struct comparer *comparer, struct store *store,
                        const struct comparison_request *request)
{
    comparer->scratch = store_scratch_pattern(store);
    bool set = mkdtemp(comparer->scratch);
    words_add(&comparer->paths, comparer->scratch);
    for (size_t i = 0; set && i < COUNT_OF(request->pair); i++) {
        char *path =
            alloc_format("%s/%zu-%.200s", comparer->scratch, i + 1, basename(request->name));
        set = put_out(comparer, store, request->pair[i], path);
        args_add(&comparer->args, path, strlen(path), i == 0);
        free(path);
    }
    return set || fail_errno(&comparer->error, "cannot write to %s", comparer->scratch);
}

void compare_runner_act(struct compare_runner *compare_runner,
                        const struct comparison_request *request)
{
    struct comparer *comparer = map_get(&compare_runner->comparers, request->job);
    if (!request->spec) {
        if (comparer)
            dismiss(compare_runner, comparer);
        return;
    }
    if (!comparer)
        comparer = open_comparer(compare_runner, request->job, request->spec);
    if (!set_scratch(comparer, node_parts(compare_runner->node)->store, request))
        comparer->deadline_ms = 0;
    else if (comparer->prepared)
        start(compare_runner, comparer);
}

static void note_trouble(struct comparer *comparer, const Wire__Result *result)
{
    struct buffer said = {0};
    if (result->err && result->err->data.len) {
        char *line = alloc_format("%.*s", (int)result->err->data.len, result->err->data.data);
        line[strcspn(line, "\n")] = '\0';
        text_add_printable(&said, line, SHOWN_BYTES);
        free(line);
    }
    error_format(&comparer->error, "%s",
                 result->trouble[0] ? result->trouble
                 : said.size        ? said.data
                                    : "it cannot be run");
    buffer_free(&said);
}

static void take_exit(struct compare_runner *compare_runner, struct comparer *comparer,
                      const Wire__Result *result)
{
    if (result->kind != WIRE__RESULT__KIND__RAN || result_lacks_program(result))
        note_trouble(comparer, result);
    answer(compare_runner, comparer, !result_failed(result));
}

bool compare_runner_hear(struct compare_runner *compare_runner, const struct event *event)
{
    const bool exited = event->kind == EVENT_EXITED && event->exited.slot >= FIRST_SLOT;
    if (!exited && !(event->kind == EVENT_PREPARED && event->prepared.job >= FIRST_JOB))
        return false;
    const uint64_t serial =
        exited ? event->exited.slot - FIRST_SLOT : event->prepared.job - FIRST_JOB;
    size_t cursor = 0;
    struct comparer *comparer;
    while ((comparer = map_next(&compare_runner->comparers, &cursor)) &&
           comparer->serial != serial) {
    }
    if (exited) {
        capture_remove_spools(event->exited.result->out, event->exited.result->err);
        pins_release(node_parts(compare_runner->node)->store, event->exited.result);
    }
    if (!comparer)
        return true;
    if (exited) {
        take_exit(compare_runner, comparer, event->exited.result);
    } else if (event->prepared.trouble) {
        error_format(&comparer->error, "%s", event->prepared.trouble);
        answer(compare_runner, comparer, false);
    } else if (!comparer->error.text[0]) {
        comparer->prepared = true;
        start(compare_runner, comparer);
    }
    return true;
}

struct compare_runner *compare_runner_new(struct node *node)
{
    struct compare_runner *compare_runner = alloc_zeroed(1, sizeof *compare_runner);
    compare_runner->node = node;
    uv_timer_init(node_parts(node)->loop, &compare_runner->timer);
    uv_unref((uv_handle_t *)&compare_runner->timer);
    compare_runner->timer.data = compare_runner;
    return compare_runner;
}

void compare_runner_free(struct compare_runner *compare_runner)
{
    if (compare_runner)
        map_free(&compare_runner->comparers, comparer_free);
    free(compare_runner);
}
