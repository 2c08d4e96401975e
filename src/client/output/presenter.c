#include "client/output/presenter.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "client/executor/executor.h"
#include "client/output/compressor.h"
#include "client/output/dissent.h"
#include "client/output/drive_results.h"
#include "client/output/result_stream.h"
#include "client/output/unpacker.h"
#include "host/clock.h"
#include "host/guardian/capture.h"
#include "input/template/quote.h"
#include "wire/flow.h"
#include "wire/range.h"
#include "wire/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_COMMAND_BYTES = 200 };

struct outlet {
    int fd;
    const char *name;
    struct once_filter *once_filter; /* or NULL */
    bool mid_line;
    bool reader_gone;
};

static struct outlet standard_outlet(int fd)
{
    return (struct outlet){.fd = fd,
                           .name = fd == STDOUT_FILENO ? "standard output" : "standard error"};
}

static bool write_bytes(void *context, const char *bytes, size_t size, struct error *error)
{
    struct outlet *outlet = context;
    outlet->mid_line = bytes[size - 1] != '\n';
    size_t repeated = 0;
    if (outlet->once_filter &&
        !once_filter_take(outlet->once_filter, bytes, size, &repeated, error))
        return false;
    if (file_write_all(outlet->fd, bytes + repeated, size - repeated))
        return true;
    outlet->reader_gone = errno == EPIPE;
    return fail_errno(error, "cannot write to %s", outlet->name);
}

/* NULL without --tag. */
static char *tag_of(const struct presenter *presenter, const struct template_values *values)
{
    if (!presenter->tag)
        return NULL;
    struct buffer tag = {0};
    template_expand(presenter->tag, values, &tag);
    buffer_add_byte(&tag, '\t');
    return buffer_take(&tag);
}

/* Gives the tag, which may be NULL, the colours of its task. Returns what ends each such line. */
static const char *paint(const struct presenter *presenter, uint64_t seq, bool failed, char **tag)
{
    enum { BLACK = 16, WHITE = 231, RED = 196 };
    static const uint8_t pale[] = {153, 157, 229, 219, 159, 223, 183, 151, 217, 252, 117, 186};
    const bool is_red = failed && presenter->colors_failed;
    if (!is_red && !presenter->colors)
        return NULL;
    char *plain = *tag;
    *tag = alloc_format("\033[48;5;%d;38;5;%dm\033[K%s", is_red ? RED : pale[seq % COUNT_OF(pale)],
                        is_red ? WHITE : BLACK, plain ? plain : "");
    free(plain);
    return "\033[m";
}

static char *command_line_of(const struct presenter *presenter,
                             const struct template_values *values)
{
    struct buffer line = {0};
    job_templates_show(presenter->job_templates, values, &line);
    for (int i = 0; i < presenter->shell_quotes; i++) {
        char *command = buffer_take(&line);
        quote_word_in(quote_dialect_of(presenter->job_templates->spec->syntax->shell), &line,
                      command);
        free(command);
    }
    buffer_add_byte(&line, '\n');
    return buffer_take(&line);
}

/* NULL unless the output is in the store. The caller frees it. */
static char *stored_path_of(const struct presenter *presenter, const Wire__Output *output)
{
    return output ? store_locate(presenter->store, output->blob) : NULL;
}

static struct record_output output_of(const Wire__Output *output, const char *stored_path,
                                      const char *tag)
{
    if (!output)
        return (struct record_output){.tag = tag};
    return (struct record_output){.data = (const char *)output->data.data,
                                  .path = stored_path ? stored_path : output->path,
                                  .size = output->size,
                                  .tag = tag,
                                  .offset = output->offset};
}

static bool print(struct presenter *presenter, int fd, const struct record_output *output,
                  struct error *error)
{
    if (output->size == 0 && !output->lead)
        return true;
    struct outlet outlet = standard_outlet(fd);
    /* Nothing reads a terminal but a person, who is told that the task has started again. */
    if (presenter->once_filter && fd == STDOUT_FILENO && !isatty(fd))
        outlet.once_filter = presenter->once_filter;
    const bool printed = record_output_walk(output, write_bytes, &outlet, error);
    presenter->mid_line = outlet.mid_line;
    presenter->reader_gone = outlet.reader_gone;
    return printed;
}

bool presenter_walk(struct store *store, const Wire__Output *output, record_visitor *visit,
                    void *context, struct error *error)
{
    char *path = output ? store_locate(store, output->blob) : NULL;
    const struct record_output place = output_of(output, path, NULL);
    const bool walked = output && output->blob && !path
                            ? fail(error, "a task's output is missing from the temporary store")
                            : record_output_walk(&place, visit, context, error);
    free(path);
    return walked;
}

bool presenter_print(struct presenter *presenter, int fd, const Wire__Output *output,
                     struct error *error)
{
    struct outlet outlet = standard_outlet(fd);
    const bool printed = presenter_walk(presenter->store, output, write_bytes, &outlet, error);
    presenter->reader_gone = outlet.reader_gone;
    return printed;
}

static bool print_path(struct presenter *presenter, const struct record *record, const char *path,
                       struct error *error)
{
    char *line = alloc_format("%s\n", path);
    const struct record_output output = {.lead = line, .tag = record->out.tag};
    const bool printed = print(presenter, STDOUT_FILENO, &output, error);
    free(line);
    return printed;
}

bool presenter_announce(const struct presenter *presenter, int fd,
                        const struct template_values *values, struct error *error)
{
    struct outlet outlet = standard_outlet(fd);
    char *line = command_line_of(presenter, values);
    char *tag = fd == STDOUT_FILENO ? tag_of(presenter, values) : NULL;
    const bool written = record_output_walk(&(struct record_output){.lead = line, .tag = tag},
                                            write_bytes, &outlet, error);
    free(tag);
    free(line);
    return written;
}

static bool save_as_file(struct presenter *presenter, const struct record *record,
                         struct error *error)
{
    char *path = alloc_format("%s/parXXXXXX.par", presenter->files);
    const int fd = mkostemps(path, (int)strlen(".par"), O_CLOEXEC);
    struct record_output untagged = record->out;
    untagged.tag = NULL;
    bool saved = fd >= 0 ? compressor_save(record->compressor, &untagged, fd, path, error)
                         : fail_errno(error, "cannot create %s", path);
    if (!saved)
        unlink(path);
    saved = saved && print_path(presenter, record, path, error);
    free(path);
    return saved;
}

static bool save_as_results(struct presenter *presenter, const struct record *record,
                            struct error *error)
{
    if (!results_write(presenter->results, record, error))
        return false;
    char *path = presenter->files ? results_stdout_path(presenter->results, &record->values) : NULL;
    const bool named = !path || print_path(presenter, record, path, error);
    free(path);
    return named;
}

static bool assign(struct presenter *presenter, const struct record *record, struct error *error)
{
    struct buffer code = {0};
    const bool printed =
        parset_assign(presenter->parset, record, &code, error) &&
        print(presenter, STDOUT_FILENO, &(struct record_output){.lead = code.data}, error);
    buffer_free(&code);
    return printed;
}

static bool print_latest(struct presenter *presenter, const struct record *record, bool has_ended,
                         struct error *error)
{
    struct latest_lines *lines = presenter->latest_lines;
    struct buffer text = {0};
    const bool printed =
        latest_lines_update(lines, record, has_ended, &text, error) &&
        print(presenter, STDOUT_FILENO, &(struct record_output){text.data, .size = text.size},
              error) &&
        (latest_lines_take_errors(lines) || print(presenter, STDERR_FILENO, &record->err, error));
    buffer_free(&text);
    return printed;
}

bool presenter_flush(struct presenter *presenter, struct error *error)
{
    if (presenter->executor)
        return executor_flush(presenter->executor, error);
    if (!presenter->unsent.size ||
        result_stream_flush(presenter->result_fd, &presenter->unsent, error))
        return true;
    presenter->reader_gone = errno == EPIPE;
    return false;
}

static bool write_outputs(struct presenter *presenter, const struct record *record, bool has_ended,
                          struct error *error)
{
    if (presenter->latest_lines)
        return print_latest(presenter, record, has_ended, error);
    if (presenter->result_fd) {
        const bool sent =
            result_stream_write(presenter->result_fd, &presenter->unsent, record, error);
        presenter->reader_gone = !sent && errno == EPIPE;
        /* The log's line must not come before the output. */
        return sent && (!presenter->joblog || presenter_flush(presenter, error));
    }
    if (presenter->results)
        return save_as_results(presenter, record, error);
    if (presenter->drive_results)
        return print(presenter, STDERR_FILENO, &record->err, error);
    return (presenter->parset  ? assign(presenter, record, error)
            : presenter->files ? save_as_file(presenter, record, error)
                               : print(presenter, STDOUT_FILENO, &record->out, error)) &&
           print(presenter, STDERR_FILENO, &record->err, error);
}

static void tell_trouble(struct presenter *presenter, const struct record *record,
                         const Wire__Result *result)
{
    struct buffer line = {0};
    dissent_describe(result, record->values.seq, &line);
    if (result->trouble[0] && result->exit_code != RESULT_LEFT_OUT) {
        buffer_format(&line, "muster: task %" PRIu64 " failed: ", record->values.seq);
        text_add_printable(&line, result->trouble, SIZE_MAX);
        if (record->command[0])
            buffer_add_text(&line, ": ");
        text_add_printable(&line, record->command, SHOWN_COMMAND_BYTES);
        buffer_add_byte(&line, '\n');
    }
    latest_lines_erase(presenter->latest_lines);
    file_write_all(STDERR_FILENO, line.data, line.size);
    presenter->mid_line = false;
    buffer_free(&line);
}

static bool write_result(struct presenter *presenter, const Wire__Piece *piece, size_t copy,
                         struct record *record, struct error *error)
{
    const Wire__Result *result = result_copy(piece->result, copy);
    struct buffer command = {0};
    if (presenter->joblog || presenter->results || result->trouble[0])
        job_templates_show(presenter->job_templates, &record->values, &command);
    record->command = buffer_text(&command);
    record->host = result->host[0] ? result->host : ":";
    record->start_unix_us =
        result->exit_code == RESULT_LEFT_OUT ? clock_unix_us() : result->start_unix_us;
    record->runtime_us = result->runtime_us;
    record->exit_code = result->exit_code;
    record->signal = result->signal;
    record->blocked = result->cause == WIRE__RESULT__CAUSE__BLOCKED;
    /* GNU parallel counts the line of -v as received, and no part of a file as sent. */
    if (!presenter->in_place && !piece->task->n_input && piece->task->input_blob)
        record->sent_bytes = piece->task->input_blob->size;
    for (size_t i = 0; !presenter->in_place && i < piece->task->n_input; i++)
        record->sent_bytes += piece->task->input[i]->size;
    record->received_bytes =
        (presenter->verbose ? command.size + 1 : 0) + result->streamed_out_bytes + record->out.size;

    bool written = (!result->n_files || flow_of(piece->task) ||
                    unpacker_unpack(presenter->store, presenter->job_templates, &record->values,
                                    piece->result, copy, error)) &&
                   write_outputs(presenter, record, true, error);
    if (written && (result->trouble[0] || dissent_is_due(result)))
        tell_trouble(presenter, record, result);
    /* Last, since the log says that the output is out (promise 3). A blocked task gets no line, or
     * --retry-failed would run it out of order. */
    if (written && presenter->joblog && !record->blocked && result == piece->result)
        written = joblog_write(presenter->joblog, record, error);
    record->command = NULL;
    buffer_free(&command);
    return written;
}

static bool write_copy(struct presenter *presenter, const Wire__Piece *piece, size_t copy,
                       uint64_t total, struct error *error)
{
    const Wire__Result *result = piece->result ? result_copy(piece->result, copy) : NULL;
    const Wire__Chunk *chunk = piece->chunk;
    const Wire__Output *out = result ? result->out : chunk->out;
    const Wire__Output *err = result ? result->err : chunk->err;
    struct record record = {.values = job_templates_values(presenter->job_templates, piece->task)};
    record.values.slot = result ? result->slot : chunk->slot;
    record.values.slots = result ? result->slots : chunk->slots;
    record.values.total = total;
    record.compressor = presenter->compressor;
    char *tag = tag_of(presenter, &record.values);
    const char *line_end =
        paint(presenter, record.values.seq, result && result_failed(result), &tag);
    const bool first =
        result ? result->streamed_out_bytes + result->streamed_err_bytes == 0 : chunk->first;
    struct error unimportant;
    if (first && presenter->once_filter && once_filter_begin(presenter->once_filter))
        console_say("the task has started again");
    if (first && presenter->trace)
        presenter_announce(presenter, STDERR_FILENO, &record.values, &unimportant);
    char *lead = first && presenter->verbose ? command_line_of(presenter, &record.values) : NULL;
    char *out_path = stored_path_of(presenter, out);
    char *err_path = stored_path_of(presenter, err);
    record.out = output_of(out, out_path, tag);
    record.out.lead = lead;
    record.err = output_of(err, err_path, tag);
    record.out.line_end = record.err.line_end = line_end;
    const bool written = result ? write_result(presenter, piece, copy, &record, error)
                                : write_outputs(presenter, &record, false, error);
    free(err_path);
    free(out_path);
    free(lead);
    free(tag);
    capture_remove_spools(out, err);
    return written && (!result || !presenter->once_filter || result_failed(result) ||
                       once_filter_end(presenter->once_filter, error));
}

static bool write_single(struct presenter *presenter, const Wire__Piece *piece, uint64_t total,
                         struct error *error)
{
    if (presenter->graph_hooks)
        return presenter->graph_hooks->take(presenter->graph_hooks->context, presenter, piece,
                                            error);
    bool written =
        !presenter->drive_results || drive_results_keep(presenter->drive_results, presenter->store,
                                                        piece->task, piece->result, error);
    for (size_t copy = 0; written && copy <= (piece->result ? piece->result->n_copies : 0); copy++)
        written = write_copy(presenter, piece, copy, total, error);
    return written;
}

/* Whether all that it writes of a task is the task's own output, and its files. */
static bool adds_nothing(const struct presenter *presenter)
{
    return !presenter->parset && !presenter->colors && !presenter->colors_failed &&
           !presenter->joblog && !presenter->results && !presenter->files && !presenter->verbose &&
           !presenter->trace && !presenter->drive_results && !presenter->result_fd &&
           !presenter->once_filter && !presenter->graph_hooks && !presenter->latest_lines;
}

bool presenter_write(struct presenter *presenter, const Wire__Piece *piece, uint64_t total,
                     struct error *error)
{
    if (presenter->executor)
        return executor_write(presenter->executor, presenter->store, piece, error);
    const Wire__Result *result = piece->result;
    /* With one stream and no tags, a range's output is as it should be written. */
    if (!piece->task->count ||
        (adds_nothing(presenter) && !presenter->tag && !(result->out && result->err)))
        return write_single(presenter, piece, total, error);
    struct range_reader range;
    Wire__Piece single = *piece;
    single.task = &range.task;
    single.result = &range.result;
    bool written = true;
    for (range_open(&range, piece->task, result); written && range_next(&range);)
        written = write_single(presenter, &single, total, error);
    return written;
}

bool presenter_is_silent(const struct presenter *presenter, const Wire__Piece *piece)
{
    const Wire__Result *result = piece->result;
    return result && !result->out && !result->err && !result->n_files && !result->trouble[0] &&
           !result->n_copies && !dissent_is_due(result) && adds_nothing(presenter);
}

void presenter_free(struct presenter *presenter)
{
    buffer_free(&presenter->unsent);
    once_filter_free(presenter->once_filter);
    template_free(presenter->tag);
    latest_lines_free(presenter->latest_lines);
    parset_close(presenter->parset);
    joblog_close(presenter->joblog);
    results_close(presenter->results);
}
