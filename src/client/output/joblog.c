#include "client/output/joblog.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/rowfile.h"
#include "wire/result.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Far above the longest command that Linux can start. */
enum { LINE_MAX_BYTES = 64 << 20, RUNTIME_WIDTH = 10 };

struct joblog {
    struct rowfile *file;
    struct buffer cell;
};

/* NULL for standard output. */
static const char *path_of(const char *name)
{
    return strcmp(name, "-") == 0 ? NULL : name + (*name == '+');
}

static void add_header(struct buffer *line)
{
    for (enum record_column column = 0; column < RECORD_COLUMN_COUNT; column++)
        buffer_format(line, "%s%s", column > 0 ? "\t" : "", record_column_name(column));
}

/* A command keeps to one line by having NULs for its newlines. */
static void swap_bytes(char *bytes, size_t size, char from, char to)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == from)
            bytes[i] = to;
}

static void ignore_entry(void *context, const struct joblog_entry *entry)
{
    (void)context, (void)entry;
}

struct joblog *joblog_open(const char *name, bool resume, struct error *error)
{
    /* A mistyped name must not cost some other file its last line. */
    if (resume && !joblog_read(name, ignore_entry, NULL, error))
        return NULL;
    const enum rowfile_mode mode = resume         ? ROWFILE_RESUME
                                   : *name == '+' ? ROWFILE_APPEND
                                                  : ROWFILE_REPLACE;
    struct rowfile *file = rowfile_open(path_of(name), mode, error);
    if (!file)
        return NULL;
    if (file->empty && mode != ROWFILE_APPEND) {
        add_header(&file->row);
        if (!rowfile_end_row(file, error)) {
            rowfile_close(file);
            return NULL;
        }
    }
    struct joblog *joblog = alloc_zeroed(1, sizeof *joblog);
    joblog->file = file;
    return joblog;
}

bool joblog_write(struct joblog *joblog, const struct record *record, struct error *error)
{
    struct buffer *line = &joblog->file->row;
    for (enum record_column column = 0; column < RECORD_COLUMN_COUNT; column++) {
        record_column_text(record, column, &joblog->cell);
        buffer_format(line, "%s%*s", column > 0 ? "\t" : "",
                      column == RECORD_RUNTIME ? RUNTIME_WIDTH : 0, buffer_text(&joblog->cell));
    }
    swap_bytes(line->data, line->size, '\n', '\0');
    return rowfile_end_row(joblog->file, error);
}

int joblog_fd(const struct joblog *joblog)
{
    return joblog->file->fd;
}

void joblog_close(struct joblog *joblog)
{
    if (!joblog)
        return;
    rowfile_close(joblog->file);
    buffer_free(&joblog->cell);
    free(joblog);
}

struct joblog_reader {
    const char *path;
    void (*visit)(void *context, const struct joblog_entry *entry);
    void *context;
    struct buffer header;
    struct buffer line;
    uint64_t whole_lines;
};

static bool refuse_line(const struct joblog_reader *reader, struct error *error)
{
    return fail(error, "%s is not a job log: line %" PRIu64 " is not in the format of --joblog",
                reader->path, reader->whole_lines + 1);
}

/* The line's text, without what an editor on Windows adds. */
static char *clean_line(struct joblog_reader *reader)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    struct buffer *line = &reader->line;
    char *text = buffer_text(line);
    swap_bytes(text, line->size, '\0', '\n');
    if (line->size > 0 && text[line->size - 1] == '\r')
        buffer_resize(line, line->size - 1);
    return text_begins(text, byte_order_mark) ? text + strlen(byte_order_mark) : text;
}

static bool parse_entry(char *line, struct joblog_entry *entry)
{
    const char *cells[RECORD_COMMAND];
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        cells[i] = strsep(&line, "\t");
        if (!line)
            return false;
    }
    const char *exit_text = cells[RECORD_EXIT_CODE] + (*cells[RECORD_EXIT_CODE] == '-');
    uint64_t exit_code = 0;
    uint64_t signal_number = 0;
    struct error ignored;
    if (!units_count(cells[RECORD_SEQ], UNITS_MAX, &entry->seq, &ignored) || entry->seq == 0 ||
        !units_count(exit_text, UNITS_MAX, &exit_code, &ignored) ||
        !units_count(cells[RECORD_SIGNAL], UNITS_MAX, &signal_number, &ignored))
        return false;
    entry->failed = exit_code != 0 || signal_number != 0;
    entry->is_left_out = strtol(cells[RECORD_EXIT_CODE], NULL, 10) == RESULT_LEFT_OUT;
    char *rest;
    entry->start_unix_ms = strtoull(cells[RECORD_START], &rest, 10) * 1000;
    entry->start_unix_ms += *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
    entry->command = line;
    return true;
}

/* Logs that were joined with cat have a header in the middle too. */
static bool read_line(struct joblog_reader *reader, struct error *error)
{
    char *line = clean_line(reader);
    if (line[strspn(line, " \t")] != '\0' && strcmp(line, buffer_text(&reader->header)) != 0) {
        struct joblog_entry entry;
        if (!parse_entry(line, &entry))
            return refuse_line(reader, error);
        reader->visit(reader->context, &entry);
    }
    reader->whole_lines++;
    buffer_clear(&reader->line);
    return true;
}

static bool read_chunk(void *context, const char *bytes, size_t size, struct error *error)
{
    struct joblog_reader *reader = context;
    const char *const end = bytes + size;
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        buffer_add(&reader->line, bytes, (size_t)(newline - bytes));
        if (!read_line(reader, error))
            return false;
        bytes = newline + 1;
    }
    buffer_add(&reader->line, bytes, (size_t)(end - bytes));
    return reader->line.size <= LINE_MAX_BYTES || refuse_line(reader, error);
}

/* With no whole line to go by, only the start of a header shows that the file is a job log. */
static bool check_cut_line(struct joblog_reader *reader, struct error *error)
{
    const char *line = clean_line(reader);
    return reader->whole_lines > 0 || text_begins(buffer_text(&reader->header), line) ||
           refuse_line(reader, error);
}

bool joblog_read(const char *name, void (*visit)(void *context, const struct joblog_entry *entry),
                 void *context, struct error *error)
{
    const char *path = path_of(name);
    if (!path)
        return true;
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode))
        return fail(error, "cannot resume from the job log %s: it is not a regular file", path);
    struct joblog_reader reader = {.path = path, .visit = visit, .context = context};
    add_header(&reader.header);
    const struct record_output contents = {.path = path, .size = (uint64_t)status.st_size};
    const bool valid =
        record_output_walk(&contents, read_chunk, &reader, error) && check_cut_line(&reader, error);
    buffer_free(&reader.header);
    buffer_free(&reader.line);
    return valid;
}

/* Stands for the slot and the total, which may have been any number. */
#define ANY_NUMBER 3999999991
#define ANY_NUMBER_TEXT "3999999991"

/* GNU parallel and other releases quote in other ways, and {0#} pads to the total's width. */
static void add_essence(const char *command, bool pads, bool as_pattern, struct buffer *essence)
{
    for (const char *at = command; *at; at++) {
        if (as_pattern && text_begins(at, ANY_NUMBER_TEXT)) {
            buffer_add_text(essence, "*([0-9])");
            at += strlen(ANY_NUMBER_TEXT) - 1;
        } else if (!strchr(pads ? "'\"\\0" : "'\"\\", *at)) {
            if (as_pattern && strchr("*?[+@!", *at))
                buffer_add_byte(essence, '\\');
            buffer_add_byte(essence, *at);
        }
    }
}

bool joblog_matches(const char *logged, const struct job_templates *job_templates,
                    const struct template_values *values)
{
    const unsigned uses = job_templates_uses(job_templates);
    if ((uses & TEMPLATE_PERL) && (uses & TEMPLATE_SLOT))
        return true; /* no pattern stands for what Perl makes of a slot */
    const bool varies = uses & (TEMPLATE_SLOT | TEMPLATE_TOTAL);
    struct template_values any = *values;
    any.total = any.slot = any.slots = ANY_NUMBER;
    struct buffer command = {0}, ours = {0}, theirs = {0};
    job_templates_show(job_templates, &any, &command);
    add_essence(buffer_text(&command), uses & TEMPLATE_TOTAL, varies, &ours);
    add_essence(logged, uses & TEMPLATE_TOTAL, false, &theirs);
    const bool matches = (varies ? fnmatch(buffer_text(&ours), buffer_text(&theirs), FNM_EXTMATCH)
                                 : strcmp(buffer_text(&ours), buffer_text(&theirs))) == 0;
    buffer_free(&theirs);
    buffer_free(&ours);
    buffer_free(&command);
    return matches;
}
