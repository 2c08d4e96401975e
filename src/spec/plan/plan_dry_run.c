/* Carries out --dry-run, by printing each task's command. */
#include "base/console.h"
#include "spec/plan/plan.h"

#include <unistd.h>

/* {##} needs the last task before the first is shown, so the tasks wait in a history. */
static enum feed_status read_everything(struct source *source, struct source *stored,
                                        uint64_t *left_out, struct error *error)
{
    stored->history = history_new();
    struct source_task task = {0};
    enum feed_status status;
    while ((status = source_next(source, &task, error)) == FEED_MORE) {
        history_add_redo(stored->history, task.seq, task.seq, task.args.data, task.args.size);
        *left_out += task.is_left_out;
    }
    buffer_free(&task.args);
    return status;
}

bool plan_dry_run(struct plan *plan, uint64_t *left_out, struct error *error)
{
    struct source stored = {.job_templates = &plan->job_templates};
    task_templates_free(&plan->source.task_templates); /* it creates nothing */
    struct source *source = plan->submit.spec->needs_total ? &stored : &plan->source;
    enum feed_status status = FEED_MORE;
    if (source == &stored &&
        read_everything(&plan->source, &stored, left_out, error) == FEED_FAILED)
        status = FEED_FAILED;
    struct source_task task = {0};
    const uint32_t slots = plan->capacity->slots;
    for (uint64_t shown = 0; status == FEED_MORE; shown++) {
        status = source_next(source, &task, error);
        *left_out += status == FEED_MORE && task.is_left_out;
        console_say_each(&plan->source.warnings);
        words_free(&plan->source.warnings);
        const struct template_values values = {
            .args = plan->submit.spec->syntax->stream ? (struct args){0} : args_of(&task.args),
            .stored = args_of(&task.args),
            .seq = task.seq,
            .total = plan->source.seq,
            .slot = (uint32_t)(shown % slots) + 1,
            .slots = slots};
        if (status == FEED_MORE &&
            !presenter_announce(&plan->presenter, STDOUT_FILENO, &values, error))
            status = FEED_FAILED;
    }
    buffer_free(&task.args);
    source_free(&stored);
    return status == FEED_END;
}
