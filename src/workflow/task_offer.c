#include "workflow/task_offer.h"

#include "base/file.h"
#include "input/template/quote.h"
#include "store/blob.h"
#include "store/name.h"
#include "wire/proto.h"
#include "workflow/freshness.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Linux takes 128 KiB in one argument, so a longer command goes in a file. */
    LINE_MAX_BYTES = 100000,
    /* Of the command of a task that does not run, and that the views only list. */
    SHOWN_LINE_BYTES = 1000,
};

struct offer {
    const struct task_plan *plan;
    const struct task *task;
    struct arena *arena;
    struct source_task *item;
    Wire__Flow *flow;
};

/* Takes the text. */
static char *keep(struct arena *arena, char *text)
{
    char *kept = arena_copy(arena, text, strlen(text) + 1);
    free(text);
    return kept;
}

static Wire__Input *add_input(const struct offer *offer)
{
    Wire__Input *input = arena_allocate(offer->arena, sizeof *input);
    wire__input__init(input);
    return offer->flow->inputs[offer->flow->n_inputs++] = input;
}

static bool comes_from_job(const struct task_input *input)
{
    return input->output && !input->output->maker->is_current;
}

static void add_files(const struct offer *offer)
{
    const struct task *task = offer->task;
    struct source_task *item = offer->item;
    size_t count = 1; /* for a long command */
    for (uint32_t i = 0; i < task->input_count; i++)
        count += comes_from_job(&task->inputs[i]) ? 0 : freshness_listing(&task->inputs[i]).count;
    item->files = arena_allocate(offer->arena, count * sizeof(Wire__File *));
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count;
         input++) {
        if (comes_from_job(input)) {
            Wire__Input *named = add_input(offer);
            named->task = input->output->maker->id;
            named->name = proto_borrow(input->name);
            continue;
        }
        const struct listing listing = freshness_listing(input);
        for (size_t i = 0; i < listing.count; i++)
            item->files[item->file_count++] = listing.files[i];
        if (!listing.count)
            item->trouble = keep(offer->arena, alloc_format("its input %s is not in %s",
                                                            input->name, input->output->key.name));
    }
}

static void add_standard_input(const struct offer *offer)
{
    const Wire__File *file = freshness_standard_input(offer->task);
    if (!file)
        return;
    Wire__Output *value = add_input(offer)->value = arena_allocate(offer->arena, sizeof *value);
    wire__output__init(value);
    value->path = keep(offer->arena, name_join(offer->plan->directory, file->name));
}

static bool move_command_to_file(const struct offer *offer, struct error *error)
{
    const struct task *task = offer->task;
    struct blob blob = {.size = strlen(task->command)};
    memcpy(blob.hash, task->command_hash, sizeof blob.hash);
    const char *path = keep(
        offer->arena, alloc_format(DIRECTORY_RECORD_SCRATCH "/command-%s", blob_name(&blob).text));
    if (!file_create(path, O_EXCL, 0666, task->command, blob.size) && errno != EEXIST)
        return fail_errno(error, "cannot write %s", path);
    const bool is_posix = quote_dialect_of(task->stage->spec->syntax->shell) == QUOTE_POSIX;
    offer->item->spec->command[0] =
        keep(offer->arena, alloc_format("%s ./%s", is_posix ? "." : "source", path));
    if (offer->item->files)
        offer->item->files[offer->item->file_count++] =
            listing_entry(offer->arena, path, 0644, &blob);
    return true;
}

static void add_outputs(const struct offer *offer)
{
    const struct task *task = offer->task;
    Wire__Flow *flow = offer->flow;
    flow->outputs = arena_allocate(offer->arena, task->output_count * sizeof(char *));
    for (uint32_t i = 0; i < task->output_count; i++)
        flow->outputs[flow->n_outputs++] = proto_borrow(task->outputs[i]->key.name);
    const struct recipe recipe = freshness_recipe(task);
    flow->recipe =
        (ProtobufCBinaryData){sizeof recipe, arena_copy(offer->arena, &recipe, sizeof recipe)};
    flow->reuse =
        task->cause == TASK_FORCED ? WIRE__FLOW__REUSE__FORCED : WIRE__FLOW__REUSE__ALLOWED;
}

bool task_offer_write(const struct task_plan *plan, const struct task *task, struct arena *arena,
                      struct source_task *item, struct error *error)
{
    Wire__Flow *flow = arena_allocate(arena, sizeof *flow);
    Wire__TaskSpec *spec = arena_allocate(arena, sizeof *spec);
    wire__flow__init(flow);
    wire__task_spec__init(spec);
    spec->flow = flow;
    spec->command = arena_copy(arena, &task->command, sizeof(char *));
    spec->n_command = 1;
    spec->is_line = true;
    *item = (struct source_task){.args = item->args, .spec = spec};
    if (task->is_current) {
        flow->reuse = WIRE__FLOW__REUSE__CURRENT;
        spec->command[0] =
            keep(arena, alloc_bytes(task->command, strnlen(task->command, SHOWN_LINE_BYTES)));
        return true;
    }
    const struct workflow_stage *stage = task->stage;
    spec->needs = stage->spec->needs;
    spec->n_needs = stage->spec->n_needs;
    spec->tries = stage->spec->tries ? stage->spec->tries : UINT32_MAX;
    spec->timeout_ms = stage->spec->timeout_ms;
    flow->variables = stage->variables.items;
    flow->n_variables = stage->variables.count;
    flow->inputs = arena_allocate(arena, (task->input_count + 1) * sizeof(Wire__Input *));
    const struct offer offer = {plan, task, arena, item, flow};
    if (task_plan_is_private(plan, task))
        add_files(&offer);
    if (task->output_count)
        add_outputs(&offer);
    add_standard_input(&offer);
    return strlen(task->command) <= LINE_MAX_BYTES || move_command_to_file(&offer, error);
}
