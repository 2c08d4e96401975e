#include "node/coordinator/compare_runner.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/guardian/capture.h"
#include "input/args.h"
#include "store/pins.h"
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
struct hearing {
    uint64_t job;
    uint32_t serial; /* gives it a job and a slot in the runner */
    bool prepared;
    char *room; /* holds the two files; NULL between comparisons */
    struct buffer args;
    struct error error; /* empty unless the comparison cannot be made */
    uint64_t deadline_ms;
};

struct compare_runner {
    struct node *node;
    struct map hearings; /* by job */
    uint32_t serials;
    uv_timer_t timer;
};

static void order(const struct compare_runner *compare_runner, struct effect effect)
{
    runner_act(node_runner(compare_runner->node), &effect);
}

static void clear_room(struct hearing *hearing)
{
    if (hearing->room)
        file_remove_tree(hearing->room);
    free(hearing->room);
    hearing->room = NULL;
    hearing->deadline_ms = NEVER;
    buffer_free(&hearing->args);
}

static void hearing_free(void *pointer)
{
    clear_room(pointer);
    free(pointer);
}

static void dismiss(struct compare_runner *compare_runner, struct hearing *hearing)
{
    order(compare_runner, (struct effect){EFFECT_KILL, .slot = FIRST_SLOT + hearing->serial});
    order(compare_runner, (struct effect){EFFECT_FORGET, .job = FIRST_JOB + hearing->serial});
    hearing_free(map_take(&compare_runner->hearings, hearing->job));
}

static void rule(struct compare_runner *compare_runner, struct hearing *hearing, bool same)
{
    const struct error error = hearing->error;
    struct event event = {EVENT_COMPARED,
                          .compared = {.job = hearing->job,
                                       .same = same,
                                       .trouble = error.text[0] ? error.text : NULL}};
    if (event.compared.trouble)
        dismiss(compare_runner, hearing);
    else
        clear_room(hearing);
    node_step(compare_runner->node, &event);
}

static struct hearing *find_overdue(const struct compare_runner *compare_runner)
{
    size_t cursor = 0;
    struct hearing *hearing;
    while ((hearing = map_next(&compare_runner->hearings, &cursor)) &&
           hearing->deadline_ms > clock_steady_ms()) {
    }
    return hearing;
}

static void on_timer(uv_timer_t *timer)
{
    struct compare_runner *compare_runner = timer->data;
    for (struct hearing *hearing; (hearing = find_overdue(compare_runner));) {
        if (!hearing->error.text[0])
            error_format(&hearing->error, "it ran for %d s", COMPARE_RUNNER_TIMEOUT_S);
        rule(compare_runner, hearing, false);
    }
    if (compare_runner->hearings.count == 0)
        uv_timer_stop(timer);
}

static void start(struct compare_runner *compare_runner, struct hearing *hearing)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.id = task.seq = task.attempt = 1;
    task.args = (ProtobufCBinaryData){hearing->args.size, (uint8_t *)hearing->args.data};
    hearing->deadline_ms = clock_steady_ms() + COMPARE_RUNNER_TIMEOUT_S * UINT64_C(1000);
    order(compare_runner,
          (struct effect){EFFECT_START, .start = {.job = FIRST_JOB + hearing->serial,
                                                  .task = &task,
                                                  .slot = FIRST_SLOT + hearing->serial}});
}

/* The command has the job's basefiles and environment, and its directory if that is here. */
static struct hearing *open_hearing(struct compare_runner *compare_runner, uint64_t job,
                                    const Wire__Job *spec)
{
    struct hearing *hearing = alloc_zeroed(1, sizeof *hearing);
    *hearing = (struct hearing){
        .job = job, .serial = compare_runner->serials++ % SLOT_COUNT, .deadline_ms = NEVER};
    map_put(&compare_runner->hearings, job, hearing);
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    syntax.shell = spec->syntax->shell;
    syntax.width = 2;
    Wire__Job own = WIRE__JOB__INIT;
    own.syntax = &syntax;
    own.command = proto_borrow(&spec->compare);
    own.n_command = own.tries = 1;
    own.directory = spec->directory;
    own.login_directory = access(spec->directory, X_OK) != 0;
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
    order(compare_runner,
          (struct effect){EFFECT_PREPARE, .prepare = {FIRST_JOB + hearing->serial, &own}});
    free(own.programs);
    uv_timer_start(&compare_runner->timer, on_timer, CHECK_MS, CHECK_MS);
    return hearing;
}

static bool put_out(struct store *store, const Wire__Output *output, const char *path)
{
    char *stored = store_locate(store, output->blob);
    const bool put = stored ? symlink(stored, path) == 0
                            : !output->blob && file_create(path, O_EXCL, 0600, output->data.data,
                                                           output->data.len);
    free(stored);
    return put;
}

/* Each file keeps the last part of its name, by which a program may tell its format. */
static bool set_room(struct hearing *hearing, struct store *store,
                     const struct comparison_request *request)
{
    hearing->room = store_scratch_pattern(store);
    bool set = mkdtemp(hearing->room);
    for (size_t i = 0; set && i < COUNT_OF(request->pair); i++) {
        char *path = alloc_format("%s/%zu-%.200s", hearing->room, i + 1, basename(request->name));
        set = put_out(store, request->pair[i], path);
        args_add(&hearing->args, path, strlen(path), i == 0);
        free(path);
    }
    return set || fail_errno(&hearing->error, "cannot write to %s", hearing->room);
}

void compare_runner_act(struct compare_runner *compare_runner,
                        const struct comparison_request *request)
{
    struct hearing *hearing = map_get(&compare_runner->hearings, request->job);
    if (!request->spec) {
        if (hearing)
            dismiss(compare_runner, hearing);
        return;
    }
    if (!hearing)
        hearing = open_hearing(compare_runner, request->job, request->spec);
    if (!set_room(hearing, node_parts(compare_runner->node)->store, request))
        hearing->deadline_ms = 0;
    else if (hearing->prepared)
        start(compare_runner, hearing);
}

static void note_trouble(struct hearing *hearing, const Wire__Result *result)
{
    struct buffer said = {0};
    if (result->err && result->err->data.len) {
        char *line = alloc_format("%.*s", (int)result->err->data.len, result->err->data.data);
        line[strcspn(line, "\n")] = '\0';
        text_add_printable(&said, line, SHOWN_BYTES);
        free(line);
    }
    error_format(&hearing->error, "%s",
                 result->trouble[0] ? result->trouble
                 : said.size        ? said.data
                                    : "it cannot be run");
    buffer_free(&said);
}

static void hear_exit(struct compare_runner *compare_runner, struct hearing *hearing,
                      const Wire__Result *result)
{
    if (result->kind != WIRE__RESULT__KIND__RAN || result_lacks_program(result))
        note_trouble(hearing, result);
    rule(compare_runner, hearing, !result_failed(result));
}

bool compare_runner_hear(struct compare_runner *compare_runner, const struct event *event)
{
    const bool exited = event->kind == EVENT_EXITED && event->exited.slot >= FIRST_SLOT;
    if (!exited && !(event->kind == EVENT_PREPARED && event->prepared.job >= FIRST_JOB))
        return false;
    const uint64_t serial =
        exited ? event->exited.slot - FIRST_SLOT : event->prepared.job - FIRST_JOB;
    size_t cursor = 0;
    struct hearing *hearing;
    while ((hearing = map_next(&compare_runner->hearings, &cursor)) && hearing->serial != serial) {
    }
    if (exited) {
        capture_remove_spools(event->exited.result->out, event->exited.result->err);
        pins_release(node_parts(compare_runner->node)->store, event->exited.result);
    }
    if (!hearing)
        return true;
    if (exited) {
        hear_exit(compare_runner, hearing, event->exited.result);
    } else if (event->prepared.trouble) {
        error_format(&hearing->error, "%s", event->prepared.trouble);
        rule(compare_runner, hearing, false);
    } else if (!hearing->error.text[0]) {
        hearing->prepared = true;
        start(compare_runner, hearing);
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
        map_free(&compare_runner->hearings, hearing_free);
    free(compare_runner);
}
