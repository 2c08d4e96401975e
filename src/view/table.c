#include "view/table.h"

#include "base/csv.h"
#include "base/file.h"
#include "client/output/json.h"
#include "wire/args.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

static struct figure stamp_of(uint64_t unix_us)
{
    const time_t seconds = (time_t)(unix_us / 1000000);
    struct tm parts;
    struct figure stamp;
    const size_t size =
        strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03uZ",
             (unsigned)(unix_us / 1000 % 1000));
    return stamp;
}

static const char *state_of(const Wire__AttemptView *attempt)
{
    return attempt->state == WIRE__ATTEMPT_VIEW__STATE__DONE     ? "done"
           : attempt->state == WIRE__ATTEMPT_VIEW__STATE__FAILED ? "failed"
                                                                 : "unfinished";
}

static struct args args_in(const Wire__AttemptView *attempt)
{
    return (struct args){(const char *)attempt->args.data, attempt->args.len};
}

static void add_csv_row(struct table *table, const char *stage, const Wire__AttemptView *attempt)
{
    struct buffer *text = &table->text;
    add_csv_text(table, stage);
    buffer_format(text, ",%" PRIu64 ",%s,", attempt->seq, state_of(attempt));
    buffer_clear(&table->joined);
    args_join(args_in(attempt), &table->joined);
    add_csv_text(table, buffer_text(&table->joined));
    buffer_format(text, ",%" PRIu32 ",", attempt->number);
    add_csv_text(table, attempt->host);
    if (attempt->start_unix_us)
        buffer_format(text, ",%" PRIu32 ",%s,%" PRIu64 ".%06" PRIu64, attempt->slot,
                      stamp_of(attempt->start_unix_us).text, attempt->runtime_us / 1000000,
                      attempt->runtime_us % 1000000);
    else
        buffer_add_text(text, ",,,");
    if (attempt->number)
        buffer_format(text, ",%" PRId32 ",%" PRId32 ",", attempt->exit_code, attempt->signal);
    else
        buffer_add_text(text, ",,,");
    add_csv_text(table, attempt->trouble);
    buffer_add_byte(text, '\n');
}

static void add_json_row(struct table *table, const char *stage, const Wire__AttemptView *attempt)
{
    json_t *values = json_array();
    struct args rest = args_in(attempt);
    for (const char *value; (value = args_next_value(&rest));)
        json_array_append_new(values, json_of_bytes(value));
    const bool ran = attempt->start_unix_us, tried = attempt->number;
    json_t *row = json_pack(
        "{so sI ss so sI so so? ss? so? so? so? so}", "stage", json_of_bytes(stage), "seq",
        (json_int_t)attempt->seq, "state", state_of(attempt), "args", values, "attempts",
        (json_int_t)attempt->number, "node", json_of_bytes(attempt->host), "slot",
        ran ? json_integer(attempt->slot) : NULL, "started",
        ran ? stamp_of(attempt->start_unix_us).text : NULL, "runtime_s",
        ran ? json_real((double)attempt->runtime_us / 1e6) : NULL, "exit_code",
        tried ? json_integer(attempt->exit_code) : NULL, "signal",
        tried ? json_integer(attempt->signal) : NULL, "trouble", json_of_bytes(attempt->trouble));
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
    buffer_add_text(&table.text, json ? "["
                                      : "stage,seq,state,args,attempts,node,slot,started,"
                                        "runtime_s,exit_code,signal,trouble\n");
    bool written = view_source_walk(view_source, job, add_row, &table, error);
    buffer_add_text(&table.text, json ? "\n]\n" : "");
    written = written && flush(&table, error);
    buffer_free(&table.text);
    buffer_free(&table.joined);
    buffer_free(&table.cell);
    return written;
}
