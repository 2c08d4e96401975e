#include "workflow/plan_view.h"

#include "base/text.h"
#include "client/output/json.h"
#include "input/template/quote.h"
#include "wire/flow.h"
#include "workflow/freshness.h"

#include <fnmatch.h>
#include <stdlib.h>

static json_t *json_of_task(const struct task *task)
{
    json_t *args = json_array(), *inputs = json_array(), *outputs = json_array();
    struct args rest = task->args;
    for (const char *value; (value = args_next_value(&rest));)
        json_array_append_new(args, json_of_bytes(value));
    for (uint32_t i = 0; i < task->input_count; i++)
        json_array_append_new(inputs, json_of_bytes(task->inputs[i].name));
    for (uint32_t i = 0; i < task->output_count; i++)
        json_array_append_new(outputs, json_of_bytes(task->outputs[i]->key.name));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "stage", json_of_bytes(task->stage->place->name),
                     "args", args, "command",
                     task->seq ? json_of_bytes(task->command) : json_null(), "inputs", inputs,
                     "outputs", outputs);
}

struct listing_text {
    struct buffer *text;
    bool as_json;
    size_t rows;
};

static void add_row(struct listing_text *list, const struct task *task, const char *reason,
                    bool is_certain)
{
    struct buffer *text = list->text;
    if (list->as_json) {
        json_t *row = json_of_task(task);
        json_object_set_new(row, "reason", json_of_bytes(reason));
        json_object_set_new(row, "certain", json_boolean(is_certain));
        buffer_add_text(text, list->rows++ ? ",\n  " : "\n  ");
        json_add_compact(row, text);
        return;
    }
    task_plan_describe(task, text);
    buffer_add_text(text, ": ");
    text_add_printable(text, reason, SIZE_MAX);
    buffer_add_byte(text, '\n');
}

void plan_view_list(struct task_plan *plan, const struct deque *tasks, bool as_json,
                    struct buffer *text)
{
    struct listing_text list = {text, as_json, 0};
    struct buffer reason = {0};
    buffer_add_text(text, as_json ? "[" : "");
    for (size_t i = 0; i < tasks->count; i++) {
        const struct task *task = deque_at(tasks, i);
        if (task->is_current)
            continue;
        buffer_clear(&reason);
        const bool is_certain = freshness_explain(plan, task, &reason);
        add_row(&list, task, buffer_text(&reason), is_certain);
    }
    for (size_t i = 0; i < plan->pipeline->count; i++)
        if (plan->stages[i].end->state != TASK_DONE)
            add_row(&list, plan->stages[i].end, "what runs depends on the tasks above", false);
    buffer_add_text(text, !as_json ? "" : list.rows ? "\n]\n" : "]\n");
    buffer_free(&reason);
}

static void add_name(const struct workflow_stage *stage, struct buffer *text)
{
    struct buffer name = {0};
    text_add_printable(&name, stage->place->name, SIZE_MAX);
    buffer_add_byte(text, '"');
    quote_escape(text, name.data, "\"\\");
    buffer_add_byte(text, '"');
    buffer_free(&name);
}

/* By the plain start of the input's name, or if both are known, by the whole. */
static bool may_feed(const struct workflow_stage *maker, const char *input)
{
    if (maker->is_expanded && !strchr(input, '{')) {
        for (size_t i = 0; i < maker->tasks.count; i++) {
            const struct task *task = deque_at(&maker->tasks, i);
            for (uint32_t k = 0; k < task->output_count; k++)
                if (flow_covers(task->outputs[k]->key.name, input) ||
                    fnmatch(input, task->outputs[k]->key.name, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                    return true;
        }
        return false;
    }
    char *start = alloc_bytes(input, strcspn(input, "{"));
    const bool feeds = start[0] && task_plan_may_make(maker, start, strpbrk(input, "{*?[") != NULL);
    free(start);
    return feeds;
}

/* Where the tasks are not yet linked, the names in the job file tell as much as is known. */
static bool reads_from(const struct workflow_stage *stage, const struct workflow_stage *maker)
{
    bool reads = stage->reads_from[maker->place->index];
    if ((stage->is_expanded && stage->linked_count == stage->tasks.count) || maker == stage ||
        maker->follows[stage->place->index])
        return reads;
    for (size_t i = 0; !reads && i < stage->spec->n_transfers; i++)
        reads = may_feed(maker, stage->spec->transfers[i]);
    return reads;
}

/* NULL if there is no edge. */
static const char *style_of(const struct workflow_stage *first, const struct workflow_stage *next)
{
    const Wire__Stage *place = next->place;
    if (place->feed == WIRE__STAGE__FEED__EACH && place->parent == first->place->index)
        return " [label=each]";
    for (size_t i = 0; i < place->n_after; i++)
        if (place->after[i] == first->place->index)
            return " [label=after]";
    return reads_from(next, first) ? "" : NULL;
}

void plan_view_draw(struct task_plan *plan, struct buffer *text)
{
    const struct workflow_stage *const end = plan->stages + plan->pipeline->count;
    buffer_add_text(text, "digraph stages {\n  node [shape=box];\n");
    for (const struct workflow_stage *stage = plan->stages; stage < end; stage++) {
        buffer_add_text(text, "  ");
        add_name(stage, text);
        if (stage->is_expanded)
            buffer_format(text, " [label=\"\\N\\n%zu task%s\"]", stage->tasks.count,
                          text_plural(stage->tasks.count));
        buffer_add_text(text, ";\n");
    }
    for (const struct workflow_stage *first = plan->stages; first < end; first++) {
        for (const struct workflow_stage *next = plan->stages; next < end; next++) {
            const char *style = style_of(first, next);
            if (!style)
                continue;
            buffer_add_text(text, "  ");
            add_name(first, text);
            buffer_add_text(text, " -> ");
            add_name(next, text);
            buffer_format(text, "%s;\n", style);
        }
    }
    buffer_add_text(text, "}\n");
}
