#include "unit.h"

#include "input/template/quote.h"
#include "input/template/template.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static const Wire__Syntax usual = WIRE__SYNTAX__INIT;

static struct template *parse(const Wire__Syntax *syntax, char *const *words, struct error *error)
{
    size_t count = 0;
    while (words[count])
        count++;
    return template_command(syntax, words, count, error);
}

/* Frees the template. The task is the 7th of 100, in slot 2 of 10. */
static char *fill(struct template *template, char *const *values)
{
    assert_non_null(template);
    struct buffer args = {0};
    for (size_t i = 0; values[i]; i++)
        args_add(&args, values[i], strlen(values[i]), i == 0);
    const struct template_values task = {args_of(&args), 7, 100, 2, 10, .out = "tmp/o ut.x"};
    struct buffer text = {0};
    template_expand(template, &task, &text);
    template_free(template);
    buffer_free(&args);
    return buffer_take(&text);
}

static void expect_words(const Wire__Syntax *syntax, char *const *words, char *const *values,
                         const char *expected)
{
    struct error error;
    char *text = fill(parse(syntax, words, &error), values);
    assert_string_equal(text, expected);
    free(text);
}

#define EXPECT(syntax, command, values, expected)                                                  \
    expect_words(syntax, LIST(command), values, expected)

static void paths_are_taken_apart(void **state)
{
    (void)state;
    char *command = "x {.} {/} {//} {/.}";
    EXPECT(&usual, command, LIST("a.b/c.d.e"), "x a.b/c.d c.d.e a.b c.d");
    EXPECT(&usual, command, LIST(".bashrc"), "x '' .bashrc . ''");
    EXPECT(&usual, command, LIST("a.b//c/"), "x a.b//c/ '' a.b ''");
    EXPECT(&usual, command, LIST("/a"), "x /a a / a");
}

static void values_are_placed_or_appended(void **state)
{
    (void)state;
    EXPECT(&usual, "x", LIST("a b", "c"), "x 'a b' c");
    EXPECT(&usual, "x {#} {%}", LIST("a"), "x 7 2");
    EXPECT(&usual, "x {2} {-2} {0} {1 .} <{3}>", LIST("a.z", "b"), "x b a.z a.z b a <>");
    EXPECT(&usual, "x p{}q", LIST("a", "b"), "x pa bq");
    EXPECT(&usual, "{} x", LIST("a b"), "a b x");
    EXPECT(&usual, "A={} x", LIST("a b"), "A='a b' x");
    EXPECT(&usual, "\"{}\" x", LIST("$a"), "\"\\$a\" x");
    EXPECT(&usual, NULL, LIST("echo a;", "b"), "echo a; b");
}

static void other_braces_are_left_alone(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.width = 2;
    EXPECT(&syntax, "x {} {#}", LIST("x{}y", "{#}"), "x 'x{}y' '{#}' 7");
    EXPECT(&syntax, "x a{3} ${1} ${V} {a,b} {out}", LIST("a"), "x a{3} ${1} ${V} {a,b} {out} a");
    EXPECT(&syntax, "x a{3}", LIST("a", "b", "c"), "x ac");
    EXPECT(&syntax, "x a{2}", LIST("a"), "x a");
}

static void columns_have_names_and_typos_are_noticed(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.columns = LIST("name", "name.x");
    syntax.n_columns = syntax.width = 2;
    EXPECT(&syntax, "x {name/.} {name.x}", LIST("a/b.c", "d"), "x b d");
    EXPECT(&syntax, "x {NAME}", LIST("a", "b"), "x a");

    struct error error;
    struct template *template = parse(&syntax, LIST("x p{nmae.} {3} {3} a{4} ${nam}"), &error);
    const struct typos *typos = template_typos(template);
    assert_int_equal(typos->mistakes.count, 2);
    assert_string_equal(typos->mistakes.items[0],
                        "{nmae.} cannot be filled in: did you mean {name}?");
    assert_string_equal(typos->mistakes.items[1],
                        "{3} cannot be filled in: the input has 2 columns");
    assert_int_equal(typos->warnings.count, 0);
    template_free(template);

    template =
        parse(&syntax, LIST("awk '{print}' {name} {a,b} {a..c} @{u} \\{x} {fd}>f # {y}"), &error);
    typos = template_typos(template);
    assert_int_equal(typos->mistakes.count, 0);
    assert_int_equal(typos->warnings.count, 3);
    template_free(template);
}

static void a_header_with_another_separator_is_pointed_out(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.columns = LIST("name;size");
    syntax.n_columns = syntax.width = 1;
    struct error error;
    struct template *template = parse(&syntax, LIST("curl -w %{http_code} d/{size}.txt"), &error);
    const struct words *mistakes = &template_typos(template)->mistakes;
    assert_int_equal(mistakes->count, 1);
    assert_string_equal(mistakes->items[0], "{size} cannot be filled in: the header names only "
                                            "{name;size}; give the separator with --colsep");
    template_free(template);
}

static void marks_can_be_respelled(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.mark_item = "@";
    syntax.mark_seq = "@@";
    EXPECT(&syntax, "x @ @@ {} {1} {#} {1.}", LIST("a.b"), "x a.b 7 {} {1} {#} a");
    syntax.mark_item = "{}";
    EXPECT(&syntax, "x {} {1}", LIST("a"), "x a a");
}

static void words_are_repeated_and_quoted_on_request(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.context = true;
    EXPECT(&syntax, "x {1}-{} \"{}\"y {2}", LIST("a", "b"), "x a-a a-b \"a\"y \"b\"y b");
    EXPECT(&syntax, "sh -c 'x {}'", LIST("a", "b"), "sh -c 'x a b'");
    syntax.quote = true;
    expect_words(&syntax, LIST("x", "a {}b c", "{3}"), LIST("a", "b"), "x 'a ab' 'bb c' ''");
    syntax.no_values = true;
    expect_words(&syntax, LIST("x", "{}", "y"), LIST("a"), "x y");
    syntax.quote = false;
    EXPECT(&syntax, "x", LIST("a"), "x ");
}

static void streams_and_outputs_have_their_own_rules(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.has_output = true;
    EXPECT(&syntax, "x {out} {out/.}", LIST("a"), "x 'tmp/o ut.x' 'o ut' a");
    syntax.stream = true;
    EXPECT(&syntax, "x", LIST("a"), "x");
    EXPECT(&syntax, "x {}", LIST("a"), "x a"); /* a filter in a pipeline */
    EXPECT(&syntax, "x {}", (char *const[]){NULL}, "x ''");
}

static void plus_adds_edits(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.plus = true;
    EXPECT(&syntax, "x {+/} {+.} {+..} {..} {/...} {##} {0#} {0%}", LIST("a/b.c.d.e.f"),
           "x a f e.f a/b.c.d b.c 100 007 02");
    EXPECT(&syntax, "x {slot}", LIST("a"), "x ${PARALLEL_JOBSLOT}");
    EXPECT(&syntax, "x {:1} {:1:2} {#a*} {##a*} {%b.*} {%%b.*} {/a/x} {//a/x} {/%b/x} {^^a}",
           LIST("aabab"), "x abab ab aabab bab aaba aa xabab xxbxb aabax AAbAb");
    EXPECT(&syntax, "x {1:-s} {2,A} {2//z*/-} {/a} ${#V}", LIST("", "AA"),
           "x s aA -A-A- {/a} ${#V}");
}

static void expect_refusal(char *const *words, const char *reason)
{
    Wire__Syntax syntax = usual;
    syntax.plus = true;
    struct error error;
    assert_null(parse(&syntax, words, &error));
    assert_non_null(strstr(error.text, reason));
}

static void what_is_not_supported_is_named(void **state)
{
    (void)state;
    expect_refusal(LIST("x {#(}"), "bad pattern in {#(}");
    struct buffer deep = {0};
    for (int i = 0; i < 1000; i++)
        buffer_add_text(&deep, "$(x ");
    expect_refusal(LIST(deep.data), "more than 32 deep");
    buffer_free(&deep);
}

static void text_is_neither_quoted_nor_appended_to(void **state)
{
    (void)state;
    struct error error;
    struct template *template = template_text(&usual, "constant", &error);
    assert_int_equal(template_uses(template), 0);
    template_free(template);
    template = template_text(&usual, "'{}'/{%}", &error);
    assert_int_equal(template_uses(template), TEMPLATE_VALUES | TEMPLATE_SLOT);
    char *text = fill(template, LIST("it's", "$b"));
    assert_string_equal(text, "'it's $b'/2");
    free(text);
}

/* The shell's output and messages are the expected text. */
static void expect_run(char *shell, char *command, char *const *values, const char *expected)
{
    Wire__Syntax syntax = usual;
    syntax.shell = shell;
    syntax.context = true;
    struct error error;
    char *expanded = fill(parse(&syntax, LIST(command), &error), values);
    struct buffer line = {0};
    buffer_format(&line, "LC_ALL=C %s 2>&1 </dev/null -c ", shell);
    quote_word(&line, expanded);
    FILE *pipe = popen(line.data, "re");
    assert_non_null(pipe);
    char output[1024] = {0};
    const size_t size = fread(output, 1, sizeof output - 1, pipe);
    pclose(pipe);
    if (strcmp(output, expected) != 0)
        print_error("the command was: %s\n", line.data);
    assert_string_equal(output, expected);
    assert_int_equal(size, strlen(expected));
    buffer_free(&line);
    free(expanded);
}

static char *awkward_item(unsigned *seed)
{
    static const char *const pieces[] = {
        "'",  "\"", "\\", "$(echo X)", "`echo X`", "\n", " ",  "*",     "$",    "(",  ")", "}",
        "{}", "#",  ";",  "!",         "\xff",     "a",  "-n", "$HOME", "\\\n", "\t", "~",
    };
    struct buffer item = {0};
    for (int count = rand_r(seed) % 7; count > 0; count--)
        buffer_add_text(&item, pieces[(size_t)rand_r(seed) % COUNT_OF(pieces)]);
    return buffer_take(&item);
}

static void real_shells_deliver_any_item_intact(void **state)
{
    (void)state;
    static char *const commands[] = {
        "printf %s. {}",
        "printf %s \"{}.\"",
        "printf %s '{}.' # it's {}",
        "# it's\nprintf %s. {}",
        "printf %s \"$(printf %s. {})\"",
        "printf %s \"$(case a in a) printf %s. {};; esac)\"",
        "printf %s \"$(: a b){}.\"",
        "a=`printf %s. \"{}\"`; printf %s \"$a\"",
        "printf %s \"`printf %s. {}`\"",
        "printf %s. ${unset:-{}}",
        ": $((1 << 2)) \\' <<E\n\"\nE\nprintf %s. {}",
        "sh -c 'printf %s. {}'",
        "bash -c \"printf %s. {}\"",
        "sh -c 'printf %s. \"{}\"'",
        "sh -c \"printf %s. '{}'\"",
        "sh -c 'bash -c \"printf %s. {}\"'",
        "sh -c 'printf %s. '\\''{}'\\'",
        "sh -c 'printf %s. '\"{}\"",
        "nice /bin/sh -ec 'printf %s. {}' 2>&1",
        "eval \"v={}\"; printf %s. \"$v\"",
        "eval printf %s. \"{}\"",
        "eval \"$(printf %s 'printf %s. {}')\"",
        "printf %s 'printf %s. {}' | sh",
        "f() { sh -c \"$1\"; }; f 'printf %s. \"{}\"'",
        "f() { sh -c \"$1\"; }; f \"printf %s. '{}'\"",
        "grep() { printf %s. \"${1#a }\"; }; grep 'a {}'",
        "grep() { printf %s. \"${1#a }\"; }; grep \"a {}\"",
        "v={}{}.; printf %s \"${v#{}}\"",
    };
    unsigned seed = 1;
    for (size_t round = 0; round < 20 * COUNT_OF(commands); round++) {
        char *command = commands[round % COUNT_OF(commands)];
        char *item = awkward_item(&seed);
        char *expected = alloc_format("%s.", item);
        expect_run("sh", command, LIST(item), expected);
        expect_run("bash", command, LIST(item), expected);
        if (command == commands[0])
            expect_run("bash", "printf %s $'{}.'", LIST(item), expected);
        free(expected);
        free(item);
    }
}

static void longer_strings_keep_their_quotes(void **state)
{
    (void)state;
    expect_run("sh", "echo \"a {}\"", LIST("$(echo X)"), "a '$(echo X)'\n");
    expect_run("sh", "sh -c 'printf %s. {}'", LIST("a b", "$(echo X)"), "a b.$(echo X).");
    expect_run("sh", "cat <<E\n{}\nE", LIST("`echo X`"), "'`echo X`'\n");
    expect_run("bash", "sh <<-'E'\n\techo \"{}\"\n\tE", LIST("\"$(echo X)"), "\"$(echo X)\n");
}

static void a_value_that_cannot_be_quoted_fails_its_task(void **state)
{
    (void)state;
    static char *const cases[][2] = {
        {"echo $(({} + 1))", "a[$(echo X)]"}, {"echo \\{}", "; echo X"},
        {"echo \"${}\"", "(echo X)"},         {"cat <<E\n{}\necho X\nE", "E"},
        {"cat <<E\n{}\nE", "\nE\necho X"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_run("bash", cases[i][0], LIST(cases[i][1]),
                   "muster: this value cannot be quoted in arithmetic, in a parameter, after a "
                   "backslash or in a here-document: assign it to a variable first\n");
    expect_run("bash", "echo $(({} * 2))", LIST("-21"), "-42\n");
}

static void csh_and_fish_get_values_outside_the_quotes(void **state)
{
    (void)state;
    Wire__Syntax syntax = usual;
    syntax.shell = "/bin/tcsh";
    EXPECT(&syntax, "x {} \"{}\"", LIST("$a!"), "x \\$a\\! \"\"\\$a\\!\"\"");
    syntax.shell = "/bin/fish";
    EXPECT(&syntax, "x '\\'{}'", LIST("a\\"), "x '\\'''a\\\\'''");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_taken_apart),
        cmocka_unit_test(values_are_placed_or_appended),
        cmocka_unit_test(other_braces_are_left_alone),
        cmocka_unit_test(columns_have_names_and_typos_are_noticed),
        cmocka_unit_test(a_header_with_another_separator_is_pointed_out),
        cmocka_unit_test(marks_can_be_respelled),
        cmocka_unit_test(words_are_repeated_and_quoted_on_request),
        cmocka_unit_test(streams_and_outputs_have_their_own_rules),
        cmocka_unit_test(plus_adds_edits),
        cmocka_unit_test(what_is_not_supported_is_named),
        cmocka_unit_test(text_is_neither_quoted_nor_appended_to),
        cmocka_unit_test(real_shells_deliver_any_item_intact),
        cmocka_unit_test(longer_strings_keep_their_quotes),
        cmocka_unit_test(a_value_that_cannot_be_quoted_fails_its_task),
        cmocka_unit_test(csh_and_fish_get_values_outside_the_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
