#include "client/output/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 128 * 1024 };

static bool walk_file(int fd, const struct record_output *output, record_visitor *visit,
                      void *context, struct error *error)
{
    char *chunk = alloc_resize(NULL, CHUNK_BYTES, 1);
    bool going = true;
    for (uint64_t left = output->size; going && left > 0;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, chunk, left < CHUNK_BYTES ? left : CHUNK_BYTES,
                                     (off_t)(output->offset + output->size - left)));
        if (got < 0) {
            going = fail_errno(error, "cannot read %s", output->path);
        } else if (got == 0) {
            going = fail(error, "%s has lost its last %" PRIu64 " bytes", output->path, left);
        } else {
            going = visit(context, chunk, (size_t)got, error);
            left -= (uint64_t)got;
        }
    }
    free(chunk);
    return going;
}

static bool walk_untagged(const struct record_output *output, record_visitor *visit, void *context,
                          struct error *error)
{
    if (output->lead && !visit(context, output->lead, strlen(output->lead), error))
        return false;
    if (output->size == 0)
        return true;
    if (!output->path || *output->path == '\0')
        return output->data
                   ? visit(context, output->data + output->offset, output->size, error)
                   : fail(error,
                          "a task's stored output has been deleted or damaged; run the job anew");
    const int fd = open(output->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", output->path);
    const bool walked = walk_file(fd, output, visit, context, error);
    close(fd);
    return walked;
}

struct tagger {
    const char *tag;
    const char *line_end;
    record_visitor *visit;
    void *context;
    struct buffer pending;
    bool mid_line;
};

/* A carriage return starts a line too, so that a progress meter keeps its tag. */
static bool tag_lines(void *context, const char *bytes, size_t size, struct error *error)
{
    struct tagger *tagger = context;
    struct buffer *pending = &tagger->pending;
    for (const char *const end = bytes + size; bytes < end;) {
        if (!tagger->mid_line)
            buffer_add_text(pending, tagger->tag);
        const char *start = bytes;
        for (tagger->mid_line = true; tagger->mid_line && bytes < end; bytes++)
            tagger->mid_line = *bytes != '\n' && *bytes != '\r';
        buffer_add(pending, start, (size_t)(bytes - start));
        if (tagger->line_end && !tagger->mid_line) {
            buffer_resize(pending, pending->size - 1);
            buffer_format(pending, "%s%c", tagger->line_end, bytes[-1]);
        }
        if (pending->size < CHUNK_BYTES && bytes < end)
            continue;
        if (!tagger->visit(tagger->context, pending->data, pending->size, error))
            return false;
        buffer_clear(pending);
    }
    return true;
}

bool record_output_walk(const struct record_output *output, record_visitor *visit, void *context,
                        struct error *error)
{
    if (!output->tag)
        return walk_untagged(output, visit, context, error);
    struct tagger tagger = {
        .tag = output->tag, .line_end = output->line_end, .visit = visit, .context = context};
    const bool walked =
        walk_untagged(output, tag_lines, &tagger, error) &&
        (!tagger.line_end || !tagger.mid_line || tag_lines(&tagger, "\n", 1, error));
    buffer_free(&tagger.pending);
    return walked;
}

const char *record_column_name(enum record_column column)
{
    static const char *const names[RECORD_COLUMN_COUNT] = {"Seq",        "Host",   "Starttime",
                                                           "JobRuntime", "Send",   "Receive",
                                                           "Exitval",    "Signal", "Command"};
    return names[column];
}

static void add_seconds(struct buffer *text, uint64_t time_us)
{
    const uint64_t time_ms = (time_us + 500) / 1000;
    buffer_format(text, "%" PRIu64 ".%03" PRIu64, time_ms / 1000, time_ms % 1000);
}

void record_column_text(const struct record *record, enum record_column column, struct buffer *text)
{
    buffer_clear(text);
    switch (column) {
    case RECORD_SEQ:
        buffer_format(text, "%" PRIu64, record->values.seq);
        break;
    case RECORD_HOST:
        buffer_add_text(text, record->host);
        break;
    case RECORD_START:
        add_seconds(text, record->start_unix_us);
        break;
    case RECORD_RUNTIME:
        add_seconds(text, record->runtime_us);
        break;
    case RECORD_SENT:
        buffer_format(text, "%" PRIu64, record->sent_bytes);
        break;
    case RECORD_RECEIVED:
        buffer_format(text, "%" PRIu64, record->received_bytes);
        break;
    case RECORD_EXIT_CODE:
        buffer_format(text, "%" PRId32, record->exit_code);
        break;
    case RECORD_SIGNAL:
        buffer_format(text, "%" PRId32, record->signal);
        break;
    default:
        buffer_add_text(text, record->command);
    }
}
