#include "unit.h"

#include "workspace.h"

#include "input/template/quote.h"
#include "spec/options/options.h"

#include <math.h>

/* The last command line parsed, and what came of it. */
struct parsed {
    struct words argv;
    struct options *options;
    struct error error;
};

static void forget(struct parsed *parsed)
{
    options_free(parsed->options);
    words_free(&parsed->argv);
    parsed->options = NULL;
}

static void attempt(struct parsed *parsed, const char *line)
{
    forget(parsed);
    assert_true(quote_split(line, &parsed->argv, &parsed->error));
    parsed->options = options_parse(parsed->argv.count, parsed->argv.items, &parsed->error);
}

static const struct options *parse(struct parsed *parsed, const char *line)
{
    attempt(parsed, line);
    if (!parsed->options) {
        print_error("%s: %s\n", line, parsed->error.text);
        abort();
    }
    return parsed->options;
}

static void expect_error(const char *line, const char *part)
{
    struct parsed parsed = {0};
    attempt(&parsed, line);
    assert_contains(parsed.options ? line : parsed.error.text, part);
    assert_null(parsed.options);
    forget(&parsed);
}

/* expected has the command's words, then each source as <file or [items], with + when linked. */
static void expect_operands(const char *line, const char *expected)
{
    struct parsed parsed = {0};
    const struct options *options = parse(&parsed, line);
    struct buffer text = {0};
    for (size_t i = 0; i < options->job.n_command; i++)
        buffer_format(&text, "%s|", options->job.command[i]);
    for (size_t i = 0; i < options->feed.source_count; i++) {
        const struct feed_source *source = &options->feed.sources[i];
        buffer_format(&text, " %s%s", source->linked ? "+" : "", source->path ? "<" : "[");
        for (size_t item = 0; item < source->items.count; item++)
            buffer_format(&text, "%s%s", item > 0 ? "," : "", source->items.items[item]);
        buffer_add_text(&text, source->path ? source->path : "]");
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    forget(&parsed);
}

static int enter_home(void **state)
{
    unsetenv("PARALLEL");
    unsetenv("PARALLEL_HOME");
    unsetenv("XDG_CONFIG_HOME");
    return workspace_enter(state) == 0 ? setenv("HOME", *state, 1) : -1;
}

#define HOME_TEST(test) cmocka_unit_test_setup_teardown(test, enter_home, workspace_leave)

static void defaults_are_gnu_parallels(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    const struct options *options = parse(&parsed, "");
    assert_int_equal(options->action, OPTIONS_RUN);
    assert_int_equal(options->job.tries, 1);
    assert_int_equal(options->job.capture, WIRE__JOB__CAPTURE__GROUP);
    assert_int_equal(options->job.halt->when, WIRE__HALT__WHEN__NEVER);
    assert_int_equal(options->job.n_kill_steps, 4);
    assert_int_equal(options->job.kill_steps[0]->wait_ms, 200);
    assert_int_equal(options->job.kill_steps[3]->signal, SIGKILL);
    assert_null(options->tag);
    assert_null(options->feed.delimiter);
    forget(&parsed);
}

static void operands_split_into_a_command_and_sources(void **state)
{
    (void)state;
    expect_operands("", " <-");
    expect_operands("echo -k --x", "echo|-k|--x| <-");
    expect_operands("-k -- -v ::: -a", "-v| [-a]");
    expect_operands("e ::: a b :::+ c :::: f g ::::+ h i", "e| [a,b] +[c] <f <g +<h +<i");
    expect_operands("-a f --arg-file=g e :::", "e| <f <g");
    expect_operands("e ::: a :::", "e| [a] []");
    expect_operands("e :::+ a", "e| [a]");
    expect_operands("--arg-sep ,, --arg-file-sep // e ::: ,, a ,,+ b // f", "e|:::| [a] +[b] <f");
}

static void options_bundle_and_abbreviate(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    const struct options *options = parse(&parsed, "-kvj3 --DRY --jobl=a=b --line-b --will-cite");
    assert_true(options->keep_order && options->verbose && options->dry_run);
    assert_string_equal(options->jobs, "3");
    assert_string_equal(options->joblog, "a=b");
    assert_int_equal(options->job.capture, WIRE__JOB__CAPTURE__STREAM);
    assert_true(parse(&parsed, "--outp")->files);
    assert_true(parse(&parsed, "--output x")->job.syntax->has_output);
    assert_false(parse(&parsed, "-k --no-k")->keep_order);
    assert_false(parse(&parsed, "--silent -v")->verbose);
    assert_int_equal(parse(&parsed, "-u")->job.capture, WIRE__JOB__CAPTURE__INHERIT);
    assert_int_equal(parse(&parsed, "--pipepart -V")->action, OPTIONS_VERSION);
    forget(&parsed);
}

static void optional_values_follow_getopt_long(void **state)
{
    (void)state;
    expect_operands("-i X echo", "echo| <-");
    expect_operands("-l echo", "echo| <-");
    expect_operands("-l 2 echo", "echo| <-");
    struct parsed parsed = {0};
    assert_true(parse(&parsed, "-i -k echo")->keep_order);
    assert_string_equal(parse(&parsed, "-iX")->job.syntax->mark_item, "X");
    assert_true(parse(&parsed, "-l2k")->keep_order);
    assert_int_equal(parsed.options->feed.max_records, 2);
    assert_string_equal(parse(&parsed, "-eEND")->feed.end_mark, "END");
    assert_null(parse(&parsed, "-E END -e")->feed.end_mark);
    forget(&parsed);
}

static void batch_options_decide_count_and_context(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        uint32_t max_records;
        bool context, no_values, fill, spread;
    } examples[] = {
        {"-n2", 2, false, false, false, false},   {"-N2 -n3", 2, true, false, false, false},
        {"-L3", 3, true, false, false, false},    {"-l0", 1, false, false, false, false},
        {"-N0", 1, true, true, false, false},     {"-n1k", 1000, false, false, false, false},
        {"-X -n4", 4, true, false, true, true},   {"-m", 0, false, false, true, true},
        {"--xargs", 0, false, false, true, false}};
    struct parsed parsed = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct options *options = parse(&parsed, examples[i].line);
        assert_int_equal(options->feed.max_records, examples[i].max_records);
        assert_int_equal(options->job.syntax->context, examples[i].context);
        assert_int_equal(options->job.syntax->no_values, examples[i].no_values);
        assert_int_equal(options->feed.fill, examples[i].fill);
        assert_int_equal(options->spread, examples[i].spread);
    }
    forget(&parsed);
}

static void streams_take_over_the_shared_options(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    const struct options *options =
        parse(&parsed, "--pipepart -a f --block -2 -L3 -N4 --header 2 wc :::: g");
    assert_true(options->job.syntax->stream && options->blocks.in_place);
    assert_int_equal(options->blocks.paths.count, 2);
    assert_int_equal(options->blocks.block_bytes, -2);
    assert_int_equal(options->blocks.lines, 3);
    assert_int_equal(options->blocks.records, 4);
    assert_string_equal(options->blocks.header, "2");
    assert_int_equal(parse(&parsed, "--pipe --block 2k wc")->blocks.block_bytes, 2000);
    assert_int_equal(parsed.options->blocks.paths.count, 0);
    forget(&parsed);
}

static void escapes_are_resolved(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    assert_int_equal(parse(&parsed, "-0")->feed.delimiter_size, 1);
    assert_int_equal(*parsed.options->feed.delimiter, '\0');
    assert_string_equal(parse(&parsed, "-d '\\r\\n' -0")->feed.delimiter, "\r\n");
    assert_string_equal(parse(&parsed, "-d ''")->feed.delimiter, "");
    assert_string_equal(parse(&parsed, "--tagstring '\\033\\t\\.\\' --tag")->tag, "\033\t\\.\\");
    assert_string_equal(parse(&parsed, "--tag")->tag, "");
    forget(&parsed);
}

static void halt_reads_new_and_old_forms(void **state)
{
    (void)state;
    static const char *const examples[][2] = {{"--halt never", "0 0 0 0"},
                                              {"--halt now,fail=1", "2 0 1 0"},
                                              {"--halt soon,done=12.5%", "1 2 0 12.5"},
                                              {"--halt now,success=0", "2 1 1 0"},
                                              {"--halt 1", "1 0 1 0"},
                                              {"--halt -2", "2 1 1 0"},
                                              {"--halt 2 --halt 30%", "1 0 0 30"}};
    struct parsed parsed = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const Wire__Halt *halt = parse(&parsed, examples[i][0])->job.halt;
        char *text = alloc_format("%u %u %u %g", halt->when, halt->why, (unsigned)halt->count,
                                  halt->percent);
        assert_string_equal(text, examples[i][1]);
        free(text);
    }
    forget(&parsed);
}

static void limits_carry_their_units(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    const Wire__Job *job =
        &parse(&parsed, "--timeout 1m --delay .2 --memfree 1k --nice 20 --termseq int,5,9")->job;
    assert_int_equal(job->timeout_ms, 60000);
    assert_int_equal(job->delay_ms, 200);
    assert_int_equal(job->min_free_bytes, 1000);
    assert_int_equal(job->nice, 19);
    assert_int_equal(job->n_kill_steps, 2);
    assert_int_equal(job->kill_steps[0]->signal, SIGINT);
    job = &parse(&parsed, "--timeout 1 --timeout 200%")->job;
    assert_int_equal(job->timeout_ms, 0);
    assert_int_equal(lround(job->timeout_percent), 200);
    forget(&parsed);
}

static void a_later_amount_replaces_an_earlier_one(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    const struct options *options = parse(
        &parsed, "--gpus 1 --cpus 2 --mem 1k --need seat --need cpus=0.5 --gpus 0 --have mem=2g");
    assert_int_equal(options->job.n_needs, 3);
    assert_int_equal(options->job.needs[0]->amount, 500);
    assert_int_equal(options->job.needs[1]->amount, 1024);
    assert_string_equal(options->job.needs[2]->name, "seat");
    assert_int_equal(options->job.needs[2]->amount, 1);
    assert_int_equal(options->have_count, 1);
    assert_int_equal(options->have[0]->amount, 1ULL << 31);
    forget(&parsed);
}

static void the_strongest_way_to_resume_wins(void **state)
{
    (void)state;
    struct parsed parsed = {0};
    assert_int_equal(parse(&parsed, "--resume-failed --resume")->resume, OPTIONS_RESUME_FAILED);
    assert_int_equal(parse(&parsed, "--retry-failed")->resume, OPTIONS_RETRY_FAILED);
    assert_int_equal(parse(&parsed, "--resume-from 3")->resume, OPTIONS_RESUME);
    assert_int_equal(parse(&parsed, "--no-ledger --resume --results d")->resume, OPTIONS_RESUME);
    forget(&parsed);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {"--frob", "unknown option --frob"},
        {"--poo", "unknown option --poo"},
        {"--ledg x", "unknown option --ledg"},
        {"--=x", "unknown option --"},
        {"-kZ", "unknown option -Z"},
        {"'- '", "unknown option - "},
        {"--tm x", "ambiguous: it could be --template, --tmpdir, "},
        {"--sql x", "--sql is not supported"},
        {"--tmuxp", "--tmuxp (--tmux-pane) is not supported"},
        {"--tag=x", "--tag takes no value"},
        {"-kj", "-j needs a value"},
        {"-I ''", "-I: the value cannot be empty"},
        {"-j 1.5", "not a whole number"},
        {"-j many", "'many' is not N"},
        {"-n -1", "-n: '-1' is not a count"},
        {"--retries -1", "--retries: '-1'"},
        {"--timeout -1", "not a duration"},
        {"--delay auto", "--delay"},
        {"--halt now", "as in now,fail=1"},
        {"--halt now,fail=101%", "over 100%"},
        {"--term-seq FOO,1", "'FOO' is not a signal"},
        {"--trim x", "none of"},
        {"--cpus 0", "not a number of cores"},
        {"--need =1", "NAME=N"},
        {"--block 0", "cannot be empty"},
        {"--tagstring '\\0'", "cannot hold a NUL"},
        {"-u --lb", "cannot be combined"},
        {"--pipe wc ::: a", "reads a stream"},
        {"--pipe", "needs a command"},
        {"--pipepart wc", "needs a file"},
        {"--pipe --block -1 wc", "needs --pipepart"},
        {"--no-ledger --ledger x", "cannot be combined"},
        {"--no-ledger --resume", "needs a --joblog"},
        {"--no-ledger --resume --results x.csv", "needs a --joblog"},
        {"--resume --joblog -", "standard output"},
        {"-J absent", "no profile 'absent'"}};
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        expect_error(examples[i][0], examples[i][1]);
}

static void later_places_override_earlier_ones(void **state)
{
    (void)state;
    workspace_write(".parallel/config", "# it's a comment\r\n-j1 -k\r\n--tmpdir 'a b'\r\n");
    workspace_write(".parallel/quick", "-j7 nice\n");
    struct parsed parsed = {0};
    assert_string_equal(parse(&parsed, "")->tmpdir, "a b");
    assert_false(parse(&parsed, "-J quick")->keep_order);
    assert_string_equal(parsed.options->jobs, "7");
    setenv("PARALLEL", "-j2 env", 1);
    assert_string_equal(parse(&parsed, "")->jobs, "2");
    assert_string_equal(parse(&parsed, "-j3")->jobs, "3");
    expect_operands("-Jquick echo", "nice|env|echo| <-");
    assert_null(parse(&parsed, "--plain")->jobs);
    forget(&parsed);
}

static void a_mistake_in_the_defaults_names_its_place(void **state)
{
    (void)state;
    setenv("PARALLEL", "--frob", 1);
    expect_error("", "$PARALLEL: unknown option --frob");
    unsetenv("PARALLEL");
    workspace_write(".parallel/config", "-k\n--tmpdir 'a\n");
    expect_error("", ".parallel/config, line 2: ");
}

static void slots_and_load_are_relative_to_the_cores(void **state)
{
    (void)state;
    static const struct {
        const char *jobs;
        uint32_t slots;
    } examples[] = {{NULL, 8},
                    {"3", 3},
                    {"+2", 10},
                    {"-2", 6},
                    {"-9", 1},
                    {"+0", 8},
                    {"30%", 3},
                    {"file", 4},
                    {"0", OPTIONS_SLOTS_MAX},
                    {"99999999999", OPTIONS_SLOTS_MAX}};
    workspace_write("file", "50%\n");
    struct error error;
    uint32_t slots = 0;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_true(options_slots(examples[i].jobs, 8, &slots, &error));
        assert_int_equal(slots, examples[i].slots);
    }
    double max_load = 0;
    assert_true(options_load("-0.5", 8, &max_load, &error));
    assert_int_equal(lround(max_load * 10), 75);
    workspace_write("file", "lots\n");
    assert_false(options_slots("file", 8, &slots, &error));
    assert_contains(error.text, "the file file does not hold");
}

static void help_names_only_options_that_exist(void **state)
{
    (void)state;
    struct buffer help = {0};
    options_describe(&help);
    size_t count = 0;
    for (const char *rest = buffer_text(&help); (rest = strstr(rest, " --")); count++) {
        rest++;
        char *line = alloc_format("%.*s", (int)strspn(rest, "-abcdefghijklmnopqrstuvwxyz"), rest);
        struct parsed parsed = {0};
        attempt(&parsed, line);
        if (!parsed.options)
            assert_contains(parsed.error.text, " needs a ");
        forget(&parsed);
        free(line);
    }
    assert_true(count > 40);
    buffer_free(&help);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOME_TEST(defaults_are_gnu_parallels),
        HOME_TEST(operands_split_into_a_command_and_sources),
        HOME_TEST(options_bundle_and_abbreviate),
        HOME_TEST(optional_values_follow_getopt_long),
        HOME_TEST(batch_options_decide_count_and_context),
        HOME_TEST(streams_take_over_the_shared_options),
        HOME_TEST(escapes_are_resolved),
        HOME_TEST(halt_reads_new_and_old_forms),
        HOME_TEST(limits_carry_their_units),
        HOME_TEST(a_later_amount_replaces_an_earlier_one),
        HOME_TEST(the_strongest_way_to_resume_wins),
        HOME_TEST(mistakes_are_named),
        HOME_TEST(later_places_override_earlier_ones),
        HOME_TEST(a_mistake_in_the_defaults_names_its_place),
        HOME_TEST(slots_and_load_are_relative_to_the_cores),
        HOME_TEST(help_names_only_options_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
