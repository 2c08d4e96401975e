#include "client/presenter.h"

#include "base/file.h"
#include "base/text.h"
#include "node/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLUSH_BYTES = 65536, SHOWN_COMMAND_BYTES = 200 };

/* One descriptor, with a tag before each line. */
struct outlet {
    int fd;
    const char *name;
    struct buffer tag;
    struct buffer pending;
    bool mid_line;
    bool after_return; /* a tag follows a carriage return too, unless a newline does */
    bool reader_gone;
};

static struct outlet outlet_of(const struct presenter *presenter, int fd,
                               const struct template_values *values)
{
    struct outlet outlet = {.fd = fd,
                            .name = fd == STDOUT_FILENO ? "standard output" : "standard error"};
    if (presenter->tag) {
        template_expand(presenter->tag, values, &outlet.tag);
        buffer_add_byte(&outlet.tag, '\t');
    }
    return outlet;
}

static bool put(struct outlet *outlet, const char *bytes, size_t size, struct error *error)
{
    if (file_write_all(outlet->fd, bytes, size))
        return true;
    outlet->reader_gone = errno == EPIPE;
    return fail_errno(error, "cannot write to %s", outlet->name);
}

static bool flush(struct outlet *outlet, struct error *error)
{
    const bool written = put(outlet, outlet->pending.data, outlet->pending.size, error);
    buffer_clear(&outlet->pending);
    return written;
}

static bool pour(void *context, const char *bytes, size_t size, struct error *error)
{
    struct outlet *outlet = context;
    if (size && !outlet->tag.size) {
        outlet->mid_line = bytes[size - 1] != '\n';
        return put(outlet, bytes, size, error);
    }
    for (const char *end = bytes + size; bytes < end;) {
        if (!outlet->mid_line || (outlet->after_return && *bytes != '\n'))
            buffer_add(&outlet->pending, outlet->tag.data, outlet->tag.size);
        const char *start = bytes;
        char last;
        do
            last = *bytes++;
        while (bytes < end && last != '\n' && last != '\r');
        buffer_add(&outlet->pending, start, (size_t)(bytes - start));
        outlet->mid_line = last != '\n';
        outlet->after_return = last == '\r';
        if (outlet->pending.size >= FLUSH_BYTES && !flush(outlet, error))
            return false;
    }
    return flush(outlet, error);
}

static void outlet_free(struct outlet *outlet)
{
    buffer_free(&outlet->tag);
    buffer_free(&outlet->pending);
}

static struct record_output output_of(const Wire__Output *output)
{
    if (!output)
        return (struct record_output){"", "", 0};
    return (struct record_output){(const char *)output->data.data, output->path, output->size};
}

static bool print(struct presenter *presenter, int fd, const struct template_values *values,
                  const struct record_output *output, struct error *error)
{
    if (output->size == 0)
        return true;
    struct outlet outlet = outlet_of(presenter, fd, values);
    const bool printed = record_output_walk(output, pour, &outlet, error);
    presenter->mid_line = outlet.mid_line;
    presenter->reader_gone = outlet.reader_gone;
    outlet_free(&outlet);
    return printed;
}

static bool print_line(struct presenter *presenter, int fd, const struct template_values *values,
                       const char *text, struct error *error)
{
    char *line = alloc_format("%s\n", text);
    const bool printed =
        print(presenter, fd, values, &(struct record_output){line, "", strlen(line)}, error);
    free(line);
    return printed;
}

bool presenter_announce(const struct presenter *presenter, int fd,
                        const struct template_values *values, struct error *error)
{
    struct outlet outlet = outlet_of(presenter, fd, values);
    buffer_add(&outlet.pending, outlet.tag.data, outlet.tag.size);
    recipe_show(presenter->recipe, values, &outlet.pending);
    buffer_add_byte(&outlet.pending, '\n');
    const bool written = flush(&outlet, error);
    outlet_free(&outlet);
    return written;
}

static bool save_as_file(struct presenter *presenter, const struct record *record,
                         struct error *error)
{
    char *path = alloc_format("%s/parXXXXXX.par", presenter->files);
    struct outlet outlet = {.fd = mkostemps(path, (int)strlen(".par"), O_CLOEXEC), .name = path};
    bool saved = outlet.fd >= 0 ? record_output_walk(&record->out, pour, &outlet, error)
                                : fail_errno(error, "cannot create %s", path);
    if (outlet.fd >= 0 && close(outlet.fd) != 0 && saved)
        saved = fail_errno(error, "cannot write to %s", path);
    if (!saved)
        unlink(path);
    saved = saved && print_line(presenter, STDOUT_FILENO, &record->values, path, error);
    outlet_free(&outlet);
    free(path);
    return saved;
}

static bool save_as_results(struct presenter *presenter, const struct record *record,
                            struct error *error)
{
    if (!results_write(presenter->results, record, error))
        return false;
    char *path = presenter->files ? results_stdout_path(presenter->results, &record->values) : NULL;
    const bool named = !path || print_line(presenter, STDOUT_FILENO, &record->values, path, error);
    free(path);
    return named;
}

static bool write_outputs(struct presenter *presenter, const struct record *record, bool first,
                          struct error *error)
{
    const struct template_values *values = &record->values;
    if (first && presenter->verbose &&
        !presenter_announce(presenter, STDOUT_FILENO, values, error)) {
        presenter->reader_gone = errno == EPIPE;
        return false;
    }
    if (presenter->results)
        return save_as_results(presenter, record, error);
    return (presenter->files ? save_as_file(presenter, record, error)
                             : print(presenter, STDOUT_FILENO, values, &record->out, error)) &&
           print(presenter, STDERR_FILENO, values, &record->err, error);
}

static void tell_trouble(struct presenter *presenter, const struct record *record,
                         const char *trouble)
{
    struct buffer line = {0};
    buffer_format(&line, "muster: task %" PRIu64 " failed: ", record->values.seq);
    text_add_printable(&line, trouble, SIZE_MAX);
    if (record->command[0])
        buffer_add_text(&line, ": ");
    text_add_printable(&line, record->command, SHOWN_COMMAND_BYTES);
    buffer_add_byte(&line, '\n');
    file_write_all(STDERR_FILENO, line.data, line.size);
    presenter->mid_line = false;
    buffer_free(&line);
}

static bool write_result(struct presenter *presenter, const Wire__Piece *piece,
                         struct record *record, struct error *error)
{
    const Wire__Result *result = piece->result;
    struct buffer command = {0};
    if (presenter->joblog || presenter->results || result->trouble[0])
        recipe_show(presenter->recipe, &record->values, &command);
    record->command = buffer_text(&command);
    record->host = ":";
    record->start_unix_us = result->start_unix_us;
    record->runtime_us = result->runtime_us;
    record->exit_code = result->exit_code;
    record->signal = result->signal;
    for (size_t i = 0; i < piece->task->n_input; i++)
        record->sent_bytes += piece->task->input[i]->size;

    bool written = write_outputs(
        presenter, record, result->streamed_out_bytes + result->streamed_err_bytes == 0, error);
    if (written && result->trouble[0])
        tell_trouble(presenter, record, result->trouble);
    /* Last, since the log says that the output is out (promise 3). */
    record->out.size += result->streamed_out_bytes;
    written = written && (!presenter->joblog || joblog_write(presenter->joblog, record, error));
    record->command = NULL;
    buffer_free(&command);
    return written;
}

bool presenter_write(struct presenter *presenter, const Wire__Piece *piece, uint64_t total,
                     struct error *error)
{
    const Wire__Result *result = piece->result;
    const Wire__Chunk *chunk = piece->chunk;
    const Wire__Output *out = result ? result->out : chunk->out;
    const Wire__Output *err = result ? result->err : chunk->err;
    struct record record = {.values = recipe_values(presenter->recipe, piece->task),
                            .out = output_of(out),
                            .err = output_of(err)};
    record.values.slot = result ? result->slot : chunk->slot;
    record.values.slots = result ? result->slots : chunk->slots;
    record.values.total = total;
    const bool written = result ? write_result(presenter, piece, &record, error)
                                : write_outputs(presenter, &record, chunk->first, error);
    runner_discard(out, err);
    return written;
}

bool presenter_is_silent(const struct presenter *presenter, const Wire__Piece *piece)
{
    const Wire__Result *result = piece->result;
    return result && !result->out && !result->err && !result->trouble[0] && !presenter->joblog &&
           !presenter->results && !presenter->files && !presenter->verbose;
}

void presenter_free(struct presenter *presenter)
{
    template_free(presenter->tag);
    joblog_close(presenter->joblog);
    results_close(presenter->results);
}
