#include "view/table.h"

#include "base/csv.h"
#include "base/file.h"
#include "client/output/json.h"
#include "view/sanitize.h"
#include "view/task_row.h"
#include "wire/args.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FLUSH_BYTES = 64 << 10 };

struct table {
    const Wire__JobView *job;
    bool json;
    int fd;
    uint64_t rows;
    struct buffer text, joined, cell;
};

static bool flush(struct table *table, struct error *error)
{
    const bool written = file_write_all(table->fd, table->text.data, table->text.size) ||
                         fail_errno(error, "cannot write the table");
    buffer_clear(&table->text);
    return written;
}

static bool is_formula(const char *text)
{
    text += strspn(text, " \"");
    const bool number = text[0] == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789.")];
    return *text && strchr("=+-@", *text) && !number;
}

/* An apostrophe keeps a formula from running. A spreadsheet that splits at semicolons sees no
 * quotes in the middle of a row, so a cell may begin there too. */
static void add_csv_text(struct table *table, const char *text)
{
    buffer_clear(&table->cell);
    sanitize_add(&table->cell, text, strlen(text), false);
    const char *cell = buffer_text(&table->cell);
    const char *quote =
        csv_needs_quotes(cell, table->cell.size, ',') || strchr(cell, ';') ? "\"" : "";
    buffer_add_text(&table->text, quote);
    for (size_t size; *cell; cell += size) {
        size = strcspn(cell, ";");
        size += cell[size] == ';';
        buffer_add_text(&table->text, is_formula(cell) ? "'" : "");
        csv_add_escaped(&table->text, cell, size);
    }
    buffer_add_text(&table->text, quote);
}

/* The released words, which are fewer than those of `muster tasks`. */
static const char *state_of(const Wire__AttemptView *attempt)
{
    if (attempt->state == WIRE__ATTEMPT_VIEW__STATE__DONE ||
        attempt->state == WIRE__ATTEMPT_VIEW__STATE__REUSED)
        return "done";
    return attempt->state == WIRE__ATTEMPT_VIEW__STATE__FAILED ||
                   attempt->state == WIRE__ATTEMPT_VIEW__STATE__BLOCKED
               ? "failed"
               : "unfinished";
}

static void add_csv_row(struct table *table, const char *stage, const Wire__AttemptView *attempt)
{
    struct buffer *text = &table->text;
    add_csv_text(table, stage);
    buffer_format(text, ",%" PRIu64 ",%s,", attempt->seq, state_of(attempt));
    buffer_clear(&table->joined);
    args_join((struct args){(const char *)attempt->args.data, attempt->args.len}, &table->joined);
    add_csv_text(table, buffer_text(&table->joined));
    buffer_format(text, ",%" PRIu32 ",", task_row_attempts(attempt));
    add_csv_text(table, attempt->host);
    buffer_add_byte(text, ',');
    if (attempt->slot)
        buffer_format(text, "%" PRIu32, attempt->slot);
    if (attempt->start_unix_us)
        buffer_format(text, ",%s,%.6f", task_row_stamp(attempt->start_unix_us).text,
                      task_row_runtime_s(attempt));
    else
        buffer_add_text(text, ",,");
    if (task_row_has_exited(attempt))
        buffer_format(text, ",%" PRId32 ",%" PRId32 ",", attempt->exit_code, attempt->signal);
    else
        buffer_add_text(text, ",,,");
    add_csv_text(table, attempt->trouble);
    if (attempt->peak_bytes)
        buffer_format(text, ",%.6f,%" PRIu64 ",", (double)attempt->cpu_us / 1e6,
                      attempt->peak_bytes);
    else
        buffer_add_text(text, ",,,");
    add_csv_text(table, attempt->error_line);
    buffer_format(text, ",%s\n", task_row_state(attempt));
}

static void add_json_row(struct table *table, const char *stage, const Wire__AttemptView *attempt)
{
    json_t *row = task_row_json(stage, attempt);
    json_object_set_new(row, "state", json_string(state_of(attempt)));
    json_object_set_new(row, "exact_state", json_string(task_row_state(attempt)));
    buffer_add_text(&table->text, table->rows++ ? ",\n" : "\n");
    json_add_compact(row, &table->text);
}

static bool add_row(void *context, size_t stage, const Wire__AttemptView *attempt,
                    struct error *error)
{
    struct table *table = context;
    const char *name = table->job->n_stages ? table->job->stages[stage]->stage : "";
    if (attempt->state != WIRE__ATTEMPT_VIEW__STATE__SUPERSEDED)
        (table->json ? add_json_row : add_csv_row)(table, name, attempt);
    return table->text.size < FLUSH_BYTES || flush(table, error);
}

bool table_write(struct view_source *view_source, const Wire__JobView *job, bool json, int fd,
                 struct error *error)
{
    struct table table = {.job = job, .json = json, .fd = fd};
    buffer_add_text(
        &table.text,
        json ? "["
             : "stage,seq,state,args,attempts,node,slot,started,"
               "runtime_s,exit_code,signal,trouble,cpu_s,peak_bytes,error,exact_state\n");
    bool written = view_source_walk(view_source, job, add_row, &table, error);
    buffer_add_text(&table.text, json ? "\n]\n" : "");
    written = written && flush(&table, error);
    buffer_free(&table.text);
    buffer_free(&table.joined);
    buffer_free(&table.cell);
    return written;
}
