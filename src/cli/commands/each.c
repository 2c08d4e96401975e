/* `muster each` runs a command once on every node of the pool, and groups the equal answers. */
#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/node_query.h"
#include "cli/reduction.h"
#include "client/output/json.h"
#include "spec/options/flags.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_STATUS = 101, SHOWN_BYTES = 200 };

static const struct flags_help help = {
    .synopsis = "muster each [--reduce HOW] [--timeout DURATION] [--json] COMMAND...",
    .description =
        "Runs a shell command once on every node of the pool, the coordinator included, and prints "
        "each different output once, under the names of its nodes. Exits with the number of nodes "
        "that failed or did not answer, or 101 for more than 100.",
    .epilogue = "Examples:\n"
                "  muster each uname -r\n"
                "  muster each --reduce sum nproc"};

struct each_command {
    const char *reduce;
    enum reduction reduction;
    bool json;
};

/* The largest group comes first, so that the exceptions come last. */
static int by_size(const void *left_item, const void *right_item)
{
    const Wire__Answer *left = *(Wire__Answer *const *)left_item;
    const Wire__Answer *right = *(Wire__Answer *const *)right_item;
    if (left->n_names != right->n_names)
        return left->n_names > right->n_names ? -1 : 1;
    return left->n_names ? strverscmp(left->names[0], right->names[0]) : 0;
}

static bool has_failed(const Wire__Answer *answer)
{
    return answer->status || answer->trouble[0];
}

/* The names, and what went wrong. The caller frees it. */
static char *heading_of(const Wire__Answer *answer)
{
    struct buffer text = {0};
    char *names = node_query_list(answer->names, answer->n_names);
    buffer_format(&text, "%s%s", names, has_failed(answer) ? ": " : "");
    free(names);
    text_add_printable(&text, answer->trouble, SHOWN_BYTES);
    if (answer->status && !answer->trouble[0])
        buffer_format(&text, "exit status %" PRIu32, answer->status);
    return buffer_take(&text);
}

static void add_lines(struct buffer *text, ProtobufCBinaryData bytes)
{
    if (!bytes.len)
        return;
    buffer_add(text, bytes.data, bytes.len);
    if (bytes.data[bytes.len - 1] != '\n')
        buffer_add_byte(text, '\n');
}

static void repeat_errors(const Wire__Answer *answer)
{
    struct buffer text = {0};
    add_lines(&text, answer->err);
    file_write_all(STDERR_FILENO, text.data, text.size);
    buffer_free(&text);
}

static int print_groups(const Wire__Findings *findings)
{
    for (size_t i = 0; i < findings->n_answers; i++) {
        struct buffer text = {0};
        char *heading = heading_of(findings->answers[i]);
        buffer_format(&text, "==> %s <==\n", heading);
        free(heading);
        add_lines(&text, findings->answers[i]->out);
        if (console_print(&text))
            return CONSOLE_FAILED;
        repeat_errors(findings->answers[i]);
    }
    return 0;
}

static json_t *as_json(const Wire__Findings *findings)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < findings->n_answers; i++) {
        const Wire__Answer *answer = findings->answers[i];
        json_array_append_new(
            groups,
            json_pack("{so so so sI so}", "nodes", json_of_list(answer->names, answer->n_names),
                      "stdout", json_of_data(answer->out.data, answer->out.len), "stderr",
                      json_of_data(answer->err.data, answer->err.len), "status",
                      (json_int_t)answer->status, "trouble",
                      answer->trouble[0] ? json_of_bytes(answer->trouble) : json_null()));
    }
    return json_pack("{so so}", "groups", groups, "silent",
                     json_of_list(findings->silent, findings->n_silent));
}

/* Null if no node gave a number. An answer that is not a number is marked as an error. */
static json_t *reduce(enum reduction reduction, const Wire__Findings *findings)
{
    struct reading *readings = alloc_zeroed(findings->n_answers + 1, sizeof *readings);
    size_t count = 0;
    for (size_t i = 0; i < findings->n_answers; i++) {
        Wire__Answer *answer = findings->answers[i];
        if (!has_failed(answer) && !reduction_read(answer->out, &readings[count].value)) {
            char *shown =
                alloc_bytes(answer->out.len ? (const char *)answer->out.data : "", answer->out.len);
            answer->trouble = alloc_format("the output is not one number: '%s'", shown);
            free(shown);
        }
        if (!has_failed(answer) && answer->n_names)
            readings[count++].nodes = answer->n_names;
    }
    const long double value = count ? reduction_of(reduction, readings, count) : 0;
    free(readings);
    if (!count)
        return json_null();
    return fabsl(value) < 0x1p63L && value == truncl(value) ? json_integer((json_int_t)value)
                                                            : json_real((double)value);
}

static int print_value(const json_t *value, const Wire__Findings *findings)
{
    struct buffer text = {0};
    for (size_t i = 0; i < findings->n_answers; i++) {
        char *heading = heading_of(findings->answers[i]);
        if (has_failed(findings->answers[i]))
            console_say("left out %s", heading);
        free(heading);
        repeat_errors(findings->answers[i]);
    }
    if (json_is_integer(value))
        buffer_format(&text, "%lld\n", json_integer_value(value));
    else if (json_is_real(value))
        buffer_format(&text, "%.15g\n", json_real_value(value));
    return console_print(&text);
}

static int present(const struct each_command *request, const Wire__Findings *findings)
{
    if (findings->n_answers)
        qsort(findings->answers, findings->n_answers, sizeof(Wire__Answer *), by_size);
    json_t *value = request->reduce ? reduce(request->reduction, findings) : NULL;
    int status;
    if (request->json) {
        struct buffer text = {0};
        json_t *report = as_json(findings);
        if (value)
            json_object_set(report, "value", value);
        json_add_line(report, &text);
        status = console_print(&text);
    } else {
        status = value ? print_value(value, findings) : print_groups(findings);
    }
    json_decref(value);
    node_query_say_silent(findings);
    size_t failures = findings->n_silent;
    for (size_t i = 0; i < findings->n_answers; i++)
        failures += has_failed(findings->answers[i]) ? findings->answers[i]->n_names : 0;
    return status ? status : (int)MIN(failures, MAX_STATUS);
}

static bool check(struct each_command *request, const char *timeout, Wire__Broadcast *broadcast,
                  struct error *error)
{
    if (!broadcast->command[0])
        return fail(error, "each needs a command; see `muster each --help`");
    if (request->reduce && !reduction_named(request->reduce, &request->reduction))
        return fail(error, "--reduce takes min, max, sum, mean or median, not '%s'",
                    request->reduce);
    if (!units_duration_ms(timeout, &broadcast->timeout_ms, error) || !broadcast->timeout_ms)
        return fail(error, "--timeout takes a duration such as 90s or 5m, not '%s'", timeout);
    return validate_message(MESSAGE(BROADCAST, broadcast, broadcast), VALIDATE_USER, error);
}

int command_each(size_t count, char *const *argv)
{
    struct each_command request = {0};
    const char *timeout = "60s";
    struct flags flags = {
        "each", .help = &help, .ends_at_operand = true,
        .list = (const struct flag[]){
            {"--reduce", "HOW",
             "print only the min, max, sum, mean or median of the nodes' numbers",
             .value = &request.reduce},
            {"--timeout", "DURATION", "kill the command after this long; 60s by default",
             .value = &timeout},
            {"--json", NULL, "print JSON", .given = &request.json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct buffer command = {0};
    for (size_t i = flags.taken; i < count; i++)
        buffer_format(&command, "%s%s", i > flags.taken ? " " : "", argv[i]);
    Wire__Broadcast broadcast = WIRE__BROADCAST__INIT;
    broadcast.command = buffer_text(&command);
    struct error error;
    Wire__Findings *findings =
        check(&request, timeout, &broadcast, &error) ? node_query(&broadcast, &error) : NULL;
    const int status = findings ? present(&request, findings) : console_fail(&error);
    proto_free(findings);
    buffer_free(&command);
    return status;
}
