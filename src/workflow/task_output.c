#include "workflow/task_output.h"

#include "base/console.h"
#include "base/file.h"
#include "host/guardian/capture.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* `muster status` lists the rest. One that Muster itself has failed is always named. */
enum { SHOWN_FAILURES = 20 };

static bool write_bytes(void *context, const char *bytes, size_t size, struct error *error)
{
    return file_write_all(*(int *)context, bytes, size) ||
           fail_errno(error, "cannot write a task's output in " DIRECTORY_RECORD_FOLDER);
}

bool task_output_save(struct store *store, const Wire__Output *output, const char *path,
                      struct error *error)
{
    if (!output || !output->size)
        return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
    char *parent = file_parent(path);
    int fd = file_make_directories(parent, 0777)
                 ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                 : -1;
    const bool saved = fd >= 0 ? presenter_walk(store, output, write_bytes, &fd, error)
                               : fail_errno(error, "cannot create %s", path);
    file_close(&fd);
    free(parent);
    return saved;
}

static void say_failure(struct task_output *output, const struct task *task,
                        const Wire__Result *result)
{
    if (++output->failures > SHOWN_FAILURES && !result->trouble[0])
        return;
    struct buffer text = {0};
    task_plan_describe(task, &text);
    if (result->trouble[0])
        console_say("%s failed: %s", text.data, result->trouble);
    else if (result->exit_code)
        console_say("%s failed: exit status %" PRId32, text.data, result->exit_code);
    else
        console_say("%s failed: signal %" PRId32, text.data, result->signal);
    buffer_free(&text);
}

/* By the stage's own presenter, which has its tag, its job log and its results. */
static bool present(struct task_output *output, struct presenter *run, const struct task *task,
                    const Wire__Result *result, struct error *error)
{
    if (task->is_current || result->cause == WIRE__RESULT__CAUSE__BLOCKED)
        return true;
    struct presenter *presenter = &task->stage->source->plan.presenter;
    Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
    spec.command = proto_borrow(&task->command);
    spec.n_command = 1;
    spec.is_line = true;
    Wire__Task shown_task = WIRE__TASK__INIT;
    shown_task.seq = task->seq;
    shown_task.args = (ProtobufCBinaryData){task->args.size, proto_borrow(task->args.data)};
    shown_task.spec = &spec;
    Wire__Result shown = *result;
    shown.n_files = 0;
    shown.trouble = proto_borrow("");
    if (task->stage != output->last && !presenter->results && !presenter->files) {
        capture_remove_spools(result->out, NULL);
        shown.streamed_out_bytes += result->out ? result->out->size : 0;
        shown.out = NULL;
    }
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.task = &shown_task;
    piece.result = &shown;
    presenter->store = run->store;
    presenter->mid_line = run->mid_line;
    const bool written = presenter_write(presenter, &piece, task->stage->tasks.count, error);
    run->mid_line = presenter->mid_line;
    run->reader_gone = presenter->reader_gone;
    if (result_failed(result))
        say_failure(output, task, result);
    return written;
}

static bool present_early(struct task_output *output, struct presenter *run, bool skips_gaps,
                          struct error *error)
{
    bool shown = true;
    for (Wire__Piece *piece; shown && (piece = reorder_buffer_take(&output->early, skips_gaps));
         proto_free(piece))
        shown = present(output, run, deque_at(&output->last->tasks, piece->task->id - 1),
                        piece->result, error);
    return shown && sql_check(&output->early.sql, error);
}

/* What waits for its turn must outlast the store and the spool. */
static bool detach(struct store *store, const struct task *task, const char *stream,
                   Wire__Output **output, struct error *error)
{
    if (!*output || (!(*output)->blob && !(*output)->path[0]))
        return true;
    Wire__Output *own = proto_new(&wire__output__descriptor);
    own->path = alloc_format(DIRECTORY_RECORD_SCRATCH "/%s-%" PRIu64, stream, task->seq);
    own->size = (*output)->size;
    const bool saved = task_output_save(store, *output, own->path, error);
    capture_remove_spools(*output, NULL);
    proto_free(*output);
    *output = own;
    return saved;
}

bool task_output_show(struct task_output *output, struct presenter *run, const struct task *task,
                      const Wire__Result *result, bool is_repeat, struct error *error)
{
    if (task->stage != output->last || is_repeat)
        return present(output, run, task, result, error);
    output->early.next_task += !output->early.next_task;
    Wire__Result bare = *result;
    bare.n_files = bare.n_left_files = 0;
    Wire__Task place = WIRE__TASK__INIT;
    place.id = task->seq;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.task = &place;
    piece.result = proto_copy(&bare);
    const bool shown = (task->seq == output->early.next_task ||
                        (detach(run->store, task, "out", &piece.result->out, error) &&
                         detach(run->store, task, "err", &piece.result->err, error))) &&
                       (!reorder_buffer_pass(&output->early, &piece) ||
                        present(output, run, task, piece.result, error)) &&
                       present_early(output, run, false, error);
    proto_free(piece.result);
    return shown;
}

bool task_output_finish(struct task_output *output, struct error *error)
{
    const bool shown = present_early(output, &(struct presenter){0}, true, error);
    reorder_buffer_free(&output->early);
    return shown;
}
