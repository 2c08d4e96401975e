#include "spec/options/options_values.h"

#include "base/text.h"
#include "base/units.h"
#include "host/signals.h"
#include "protocol/search/victim.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NICE_LOWEST = -20, NICE_HIGHEST = 19 };

bool options_read_text(const char *text, void *field, struct error *error)
{
    (void)error;
    /* The field is a const char *, or protobuf-c's char *. */
    memcpy(field, &text, sizeof text);
    return true;
}

bool options_read_name(const char *text, void *field, struct error *error)
{
    if (*text == '\0')
        return fail(error, "the value cannot be empty");
    return options_read_text(text, field, error);
}

bool options_read_variable(const char *text, void *field, struct error *error)
{
    if (strchr(text, '='))
        return fail(error, "'%s' is not the name of a variable", text);
    return options_read_name(text, field, error);
}

bool options_read_list(const char *text, void *field, struct error *error)
{
    const char *name = NULL;
    if (!options_read_name(text, &name, error))
        return false;
    words_add(field, name);
    return true;
}

bool options_read_escaped(const char *text, void *field, struct error *error)
{
    (void)error;
    struct buffer *bytes = field;
    buffer_clear(bytes);
    buffer_text(bytes);
    text_add_unescaped(bytes, text);
    return true;
}

bool options_read_count(const char *text, void *field, struct error *error)
{
    uint64_t count = 0;
    if (!units_count(text, UINT32_MAX, &count, error))
        return false;
    *(uint32_t *)field = (uint32_t)count;
    return true;
}

bool options_read_balance(const char *text, void *field, struct error *error)
{
    enum victim_policy policy;
    if (!victim_parse(text, &policy, error))
        return false;
    *(uint32_t *)field = policy;
    return true;
}

bool options_read_min_version(const char *text, void *field, struct error *error)
{
    struct options *options = field;
    options->action = OPTIONS_MIN_VERSION;
    return options_read_count(text, &options->min_version, error);
}

bool options_read_completion(const char *text, void *field, struct error *error)
{
    ((struct options *)field)->action = OPTIONS_COMPLETION;
    return !strcmp(text, "bash") || !strcmp(text, "zsh") || !strcmp(text, "auto") ||
           fail(error, "'%s' is none of bash, zsh and auto", text);
}

bool options_read_size(const char *text, void *field, struct error *error)
{
    return units_size(text, UNITS_DECIMAL, field, error);
}

bool options_read_batch(const char *text, void *field, struct error *error)
{
    uint64_t count = 0;
    if (!options_read_size(text, &count, error) || count > UINT32_MAX)
        return fail(error, "'%s' is not a count from 0 to %u", text, UINT32_MAX);
    *(struct options_batch *)field = (struct options_batch){true, (uint32_t)count};
    return true;
}

bool options_read_lines(const char *text, void *field, struct error *error)
{
    struct options_batch *lines = field;
    if (!options_read_batch(text, lines, error))
        return false;
    if (lines->count == 0)
        lines->count = 1;
    return true;
}

bool options_read_block(const char *text, void *field, struct error *error)
{
    const bool per_slot = *text == '-';
    uint64_t size = 0;
    if (!options_read_size(text + per_slot, &size, error))
        return false;
    if (size == 0)
        return fail(error, "a block cannot be empty");
    *(int64_t *)field = per_slot ? -(int64_t)size : (int64_t)size;
    return true;
}

bool options_read_duration(const char *text, void *field, struct error *error)
{
    return units_duration_ms(text, field, error);
}

bool options_read_patience(const char *text, void *field, struct error *error)
{
    uint64_t duration_ms = 0;
    if (!units_duration_ms(text + (*text == '-' || *text == '+'), &duration_ms, error))
        return false;
    *(int64_t *)field = *text == '-' ? -(int64_t)duration_ms : (int64_t)duration_ms;
    return true;
}

bool options_read_template(const char *text, void *field, struct error *error)
{
    const char *sign = strchr(text, '=');
    if (!sign || sign == text || !sign[1])
        return fail(error, "'%s' is not FILE=NAME, as in run.cfg=run{#}.cfg", text);
    return options_read_list(text, field, error);
}

bool options_read_delay(const char *text, void *field, struct error *error)
{
    struct options *options = field;
    const char *word = strstr(text, "auto");
    options->brake.adapts_delay = word && strcmp(word, "auto") == 0;
    char *duration =
        alloc_bytes(text, options->brake.adapts_delay ? (size_t)(word - text) : strlen(text));
    const bool valid = units_duration_ms(duration, &options->job.delay_ms, error);
    free(duration);
    return valid;
}

bool options_read_link(const char *text, void *field, struct error *error)
{
    uint32_t number = 0;
    const bool valid = options_read_count(text, &number, error);
    buffer_add_byte(field, (char)(number != 0));
    return valid;
}

bool options_read_limit(const char *text, void *field, struct error *error)
{
    struct options *options = field;
    if (text_begins(text, "load "))
        return options_read_load(text + strlen("load "), &options->load, error);
    if (text_begins(text, "mem "))
        return options_read_size(text + strlen("mem "), &options->job.min_free_bytes, error);
    if (!text_begins(text, "io "))
        return options_read_name(text, &options->brake.limit, error);
    return options_read_count(text + strlen("io "), &options->pressure.io_percent, error) &&
           (options->pressure.io_percent || fail(error, "io takes a percentage above 0"));
}

/* A level out of range means the nearest one, as it does to nice(1). */
bool options_read_nice(const char *text, void *field, struct error *error)
{
    const bool negative = *text == '-';
    uint64_t size = 0;
    if (!units_count(text + (negative || *text == '+'), INT32_MAX, &size, error))
        return fail(error, "'%s' is not a level from %d to %d", text, NICE_LOWEST, NICE_HIGHEST);
    const double level = negative ? -(double)size : (double)size;
    *(int32_t *)field = (int32_t)fmax(NICE_LOWEST, fmin(level, NICE_HIGHEST));
    return true;
}

bool options_read_job_name(const char *text, void *field, struct error *error)
{
    enum { MAX_BYTES = 100 };
    struct buffer shown = {0};
    text_add_printable(&shown, text, MAX_BYTES);
    const bool is_plain = strcmp(buffer_text(&shown), text) == 0;
    buffer_free(&shown);
    if (!is_plain || !text[strspn(text, "0123456789")] || text[0] == '-' || strchr(text, ','))
        return fail(error,
                    "a name is no number, does not begin with -, and has at most %d bytes, with no "
                    "comma or control character",
                    MAX_BYTES);
    return options_read_name(text, field, error);
}

bool options_read_priority(const char *text, void *field, struct error *error)
{
    const bool negative = *text == '-';
    uint64_t size = 0;
    if (!units_count(text + (negative || *text == '+'), INT32_MAX, &size, error))
        return fail(error, "'%s' is not a whole number from -%d to %d", text, INT32_MAX, INT32_MAX);
    *(int32_t *)field = negative ? -(int32_t)size : (int32_t)size;
    return true;
}

bool options_read_trim(const char *text, void *field, struct error *error)
{
    static const struct {
        const char *name;
        enum feed_trim trim;
    } sides[] = {{"n", FEED_TRIM_NONE},
                 {"l", FEED_TRIM_LEFT},
                 {"r", FEED_TRIM_RIGHT},
                 {"lr", FEED_TRIM_BOTH},
                 {"rl", FEED_TRIM_BOTH}};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (strcmp(text, sides[i].name) == 0) {
            *(enum feed_trim *)field = sides[i].trim;
            return true;
        }
    }
    return fail(error, "'%s' is none of n, l, r, lr and rl", text);
}

static bool is_percentage(const char *text, double *percent)
{
    return units_take_number(&text, percent) && strcmp(text, "%") == 0 && isfinite(*percent);
}

bool options_read_timeout(const char *text, void *field, struct error *error)
{
    Wire__Job *job = field;
    double percent = 0;
    const bool relative = is_percentage(text, &percent);
    job->timeout_percent = relative ? percent : 0;
    job->timeout_ms = 0;
    return relative || units_duration_ms(text, &job->timeout_ms, error);
}

static bool take_prefix(const char **text, const char *prefix)
{
    const size_t size = strlen(prefix);
    if (strncasecmp(*text, prefix, size) != 0)
        return false;
    *text += size;
    return true;
}

/* Takes the one of three prefixes that *text starts with; its index is its enum value. */
static bool take_choice(const char **text, const char *const choices[3], int *choice)
{
    for (*choice = 0; *choice < 3; ++*choice)
        if (take_prefix(text, choices[*choice]))
            return true;
    return false;
}

static const char *modern_halt(const char *text)
{
    static const char *const spellings[][2] = {{"0", "never,fail=1"},    {"never", "never,fail=1"},
                                               {"1", "soon,fail=1"},     {"2", "now,fail=1"},
                                               {"-1", "soon,success=1"}, {"-2", "now,success=1"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(text, spellings[i][0]) == 0)
            return spellings[i][1];
    return text;
}

static bool read_halt_threshold(const char *text, Wire__Halt *halt, struct error *error)
{
    double percent = 0;
    if (is_percentage(text, &percent))
        halt->percent = percent;
    else if (!units_count(text, UNITS_MAX, &halt->count, error))
        return false;
    if (halt->percent > 100)
        return fail(error, "'%s' is over 100%%", text);
    if (halt->count == 0 && halt->percent == 0)
        halt->count = 1;
    return true;
}

bool options_read_halt(const char *text, void *field, struct error *error)
{
    static const char *const whens[] = {"never,", "soon,", "now,"};
    static const char *const whys[] = {"fail=", "success=", "done="};
    const char *rest = modern_halt(text);
    int when = WIRE__HALT__WHEN__SOON;
    int why = WIRE__HALT__WHY__FAIL;
    double percent = 0;
    if (!is_percentage(rest, &percent) &&
        !(take_choice(&rest, whens, &when) && take_choice(&rest, whys, &why)))
        return fail(
            error, "'%s' is not never, or soon|now,fail|success|done=N[%%] as in now,fail=1", text);
    Wire__Halt *halt = field;
    wire__halt__init(halt);
    halt->when = (Wire__Halt__When)when;
    halt->why = (Wire__Halt__Why)why;
    return when == WIRE__HALT__WHEN__NEVER || read_halt_threshold(rest, halt, error);
}

static bool read_signal(const char *text, uint32_t *number, struct error *error)
{
    const char *name = text;
    take_prefix(&name, "SIG");
    for (*number = 1; *number < NSIG; ++*number) {
        const char *known = signals_name((int)*number);
        if (known && strcasecmp(name, known) == 0)
            return true;
    }
    if (options_read_count(text, number, error) && *number > 0 && *number < NSIG)
        return true;
    return fail(error, "'%s' is not a signal", text);
}

static bool take_kill_step(char **rest, struct options_kill_steps *steps, struct error *error)
{
    if (steps->count == OPTIONS_KILL_STEPS_MAX)
        return fail(error, "there are more than %d signals", OPTIONS_KILL_STEPS_MAX);
    Wire__KillStep *step = &steps->items[steps->count];
    steps->pointers[steps->count++] = step;
    wire__kill_step__init(step);
    return read_signal(strsep(rest, ","), &step->signal, error) &&
           (!*rest || options_read_count(strsep(rest, ","), &step->wait_ms, error));
}

bool options_read_kill_steps(const char *text, void *field, struct error *error)
{
    struct options_kill_steps *steps = field;
    steps->count = 0;
    char *copy = alloc_string(text);
    bool valid = true;
    for (char *rest = copy; valid && rest;)
        valid = take_kill_step(&rest, steps, error);
    free(copy);
    return valid;
}
