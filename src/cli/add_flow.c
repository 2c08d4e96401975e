#include "cli/add_flow.h"

#include "client/input/flow_packer.h"
#include "client/pool/pool_job.h"
#include "store/name.h"
#include "wire/flow.h"
#include "wire/proto.h"

#include <stdlib.h>

/* Spells ./a//b/ as a/b. NULL after a failure. */
static char *clean_name(const char *option, const char *typed, struct error *error)
{
    struct buffer name = {0};
    const char *rest = typed;
    for (char *part; (part = name_next(&rest)); free(part))
        buffer_format(&name, "%s%s", name.size ? "/" : "", part);
    if (typed[0] != '/' && flow_is_name(buffer_text(&name)))
        return buffer_take(&name);
    buffer_free(&name);
    error_format(error, "%s '%s' must name something within the directory, and hold no \"..\"",
                 option, typed);
    return NULL;
}

static void add_input(Wire__Flow *flow, uint64_t task, const char *name)
{
    Wire__Input input = WIRE__INPUT__INIT;
    input.task = task;
    input.name = proto_borrow(name);
    flow->inputs = alloc_resize(flow->inputs, flow->n_inputs + 1, sizeof(Wire__Input *));
    flow->inputs[flow->n_inputs++] = proto_copy(&input);
}

static bool makes(const Wire__Task *task, const char *name)
{
    const Wire__Flow *flow = flow_of(task);
    for (size_t i = 0; flow && i < flow->n_outputs; i++)
        if (flow_covers(flow->outputs[i], name) || flow_covers(name, flow->outputs[i]))
            return true;
    return false;
}

static const Wire__Task *find_task(const Wire__Response *page, uint64_t id)
{
    for (size_t i = 0; page && i < page->n_tasks; i++)
        if (page->tasks[i]->task->id == id)
            return page->tasks[i]->task;
    return NULL;
}

/* The coordinator refuses a predecessor that does not exist. */
static bool add_files(struct session *session, uint64_t job, const Wire__TaskSpec *spec,
                      const struct words *names, struct error *error)
{
    bool *is_made = alloc_zeroed(names->count + 1, sizeof *is_made);
    Wire__Request request = session_request(WIRE__REQUEST__KIND__TASKS, job);
    Wire__Response *page = NULL;
    bool asked = true;
    for (size_t i = 0; asked && names->count && i < spec->n_after; i++) {
        request.cursor = spec->after[i];
        if (!find_task(page, spec->after[i])) {
            proto_free(page);
            page = session_ask(session, &request, error);
            asked = page;
        }
        const Wire__Task *predecessor = find_task(page, spec->after[i]);
        for (size_t k = 0; predecessor && k < names->count; k++) {
            if (!makes(predecessor, names->items[k]))
                continue;
            add_input(spec->flow, predecessor->id, names->items[k]);
            is_made[k] = true;
        }
    }
    for (size_t k = 0; k < names->count; k++)
        if (!is_made[k])
            add_input(spec->flow, 0, names->items[k]);
    proto_free(page);
    free(is_made);
    return asked;
}

static bool clean_names(const char *option, const struct words *typed, struct words *names,
                        struct error *error)
{
    for (size_t i = 0; i < typed->count; i++) {
        char *name = clean_name(option, typed->items[i], error);
        if (!name)
            return false;
        words_adopt(names, name);
    }
    return true;
}

struct packing {
    struct store *store;
    Wire__Task *task;
};

static bool pack(void *context, struct error *error)
{
    const struct packing *packing = context;
    return flow_packer_pack(packing->store, ".", packing->task, error) ||
           fail(error, "%s; an input that a task makes needs that task in --after", error->text);
}

bool add_flow_apply(const struct add_flow *options, struct session *session, uint64_t job,
                    Wire__Task *task, struct error *error)
{
    if (options->forces && !options->outputs.count)
        return fail(error, "--force needs --output, since only a task with outputs is reused");
    if (!options->inputs.count && !options->outputs.count && !options->stdin_tasks.count)
        return true;
    Wire__Flow *flow = task->spec->flow = proto_new(&wire__flow__descriptor);
    if (options->outputs.count)
        flow->reuse = options->forces ? WIRE__FLOW__REUSE__FORCED : WIRE__FLOW__REUSE__ALLOWED;
    struct words inputs = {0}, outputs = {0};
    bool valid = clean_names("--input", &options->inputs, &inputs, error) &&
                 clean_names("--output", &options->outputs, &outputs, error);
    flow->outputs = outputs.items;
    flow->n_outputs = outputs.count;
    for (size_t i = 0; valid && i < options->stdin_tasks.count; i++) {
        uint64_t id = 0;
        valid = pool_job_parse_id(options->stdin_tasks.items[i], &id) ||
                fail(error, "--stdin: '%s' is no task's number; they count from 1",
                     options->stdin_tasks.items[i]);
        add_input(flow, id, "");
    }
    valid = valid && add_files(session, job, task->spec, &inputs, error) &&
            (!inputs.count ||
             (session_open_store(session, NULL, error) &&
              session_try(session, pack, &(struct packing){session->store, task}, error)));
    words_free(&inputs);
    return valid;
}

void add_flow_free(struct add_flow *options)
{
    words_free(&options->inputs);
    words_free(&options->outputs);
    words_free(&options->stdin_tasks);
}
