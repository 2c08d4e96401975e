#include "spec/options/flags.h"

#include "base/alloc.h"
#include "base/console.h"

#include <argp.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LONG_KEY = 256 }; /* argp takes a printable key for a letter */

/* The list in argp's form, with --help added. The caller frees it. */
static struct argp_option *to_argp(const struct flag *list)
{
    size_t count = 0;
    while (list && list[count].name)
        count++;
    struct argp_option *options = alloc_zeroed(count + 2, sizeof *options);
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = &list[i];
        const bool takes_value = !flag->given && (flag->value || flag->values);
        options[i] =
            (struct argp_option){.name = flag->name[1] == '-' ? flag->name + 2 : NULL,
                                 .key = flag->letter ? flag->letter : FIRST_LONG_KEY + (int)i,
                                 .arg = takes_value && !flag->argument ? "VALUE" : flag->argument,
                                 .flags = flag->help ? 0 : OPTION_HIDDEN,
                                 .doc = flag->help,
                                 .group = (int)i + 1}; /* within a group, argp would sort them */
    }
    options[count] = (struct argp_option){"help", 'h', .flags = OPTION_HIDDEN};
    return options;
}

/* Appends the first paragraph of argp's layout; a second would be its note on short options. */
static void lay_out(const struct argp *argp, struct buffer *text)
{
    char *lines = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream)
        return;
    argp_help(argp, stream, ARGP_HELP_PRE_DOC | ARGP_HELP_LONG, "muster");
    fclose(stream);
    char *rest = lines;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        if (line[strspn(line, " ")]) /* argp puts a line of spaces after a full one */
            buffer_format(text, "%s\n", line);
    free(lines);
}

void flags_describe_list(const struct flag *list, struct buffer *text)
{
    struct argp_option *options = to_argp(list);
    lay_out(&(struct argp){.options = options}, text);
    free(options);
}

void flags_describe(const struct flags_help *help, const struct flag *list, struct buffer *text)
{
    buffer_format(text, "Usage: %s\n\n", help->synopsis);
    lay_out(&(struct argp){.doc = help->description}, text);
    buffer_add_text(text, list ? "\n" : "");
    flags_describe_list(list, text);
    buffer_format(text, "\n%s\n", help->epilogue);
}

struct parser {
    struct flags *flags;
    size_t operands;
    int at; /* the index of the word that argp reads next */
    bool answered;
};

static error_t refuse(struct parser *parser, const char *what, const char *word)
{
    const char *command = parser->flags->command;
    console_say("%s %s%s; see `muster %s --help`", command, what, word, command);
    parser->flags->status = CONSOLE_FAILED;
    parser->answered = true;
    return EINVAL;
}

static error_t print_help(struct parser *parser)
{
    struct flags *flags = parser->flags;
    struct buffer text = {0};
    flags_describe(flags->help, flags->list, &text);
    flags->status = console_print(&text);
    parser->answered = true;
    return ECANCELED;
}

/* The flag that the word spells in full, or NULL. argp would also take an abbreviation. */
static const struct flag *find(const struct flag *list, const char *word)
{
    const size_t size = strcspn(word, "=");
    for (const struct flag *flag = list; flag && flag->name; flag++)
        if (flag->letter == word[1] || (strncmp(flag->name, word, size) == 0 && !flag->name[size]))
            return flag;
    return NULL;
}

static error_t take_operand(struct parser *parser, const char *word, struct argp_state *state)
{
    struct flags *flags = parser->flags;
    if (flags->ends_at_operand && parser->operands == flags->max_operands) {
        flags->taken = (size_t)state->next - 2;
        state->next = state->argc;
    } else if (flags->more_operands && parser->operands == flags->max_operands) {
        words_add(flags->more_operands, word);
    } else if (parser->operands == flags->max_operands) {
        return refuse(parser, "does not take ", word);
    } else {
        flags->operands[parser->operands++] = word;
    }
    parser->at = state->next;
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): argp sets the signature. */
static error_t on_key(int key, char *value, struct argp_state *state)
{
    struct parser *parser = state->input;
    if (key == ARGP_KEY_ARG)
        return take_operand(parser, value, state);
    if (key >= ARGP_KEY_END) /* argp's notices, as of the start and the end */
        return ARGP_ERR_UNKNOWN;
    const char *word = state->argv[parser->at];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return print_help(parser);
    const struct flag *flag = find(parser->flags->list, word);
    if (!flag)
        return refuse(parser, "does not take ", word);
    if (flag->given)
        *flag->given = true;
    else if (flag->values)
        words_add(flag->values, value);
    else
        *flag->value = value;
    parser->at = state->next;
    return 0;
}

bool flags_parse(struct flags *flags, size_t count, char *const *argv)
{
    assert(flags->max_operands <= FLAGS_MAX_OPERANDS);
    char **words = alloc_zeroed(count + 2, sizeof *words); /* argp skips a program's name */
    words[0] = "muster";
    for (size_t i = 0; i < count; i++)
        words[i + 1] = argv[i];
    struct argp_option *options = to_argp(flags->list);
    struct parser parser = {flags, .at = 1};
    flags->taken = count;
    /* Silent, since argp's own messages would show a word's control characters as they are. */
    const bool parsed = argp_parse(&(struct argp){options, .parser = on_key}, (int)count + 1, words,
                                   ARGP_IN_ORDER | ARGP_SILENT, NULL, &parser) == 0;
    if (!parsed && !parser.answered) {
        const char *word = words[parser.at];
        const struct flag *flag = find(flags->list, word);
        refuse(&parser, flag && !flag->given ? "needs a value after " : "does not take ", word);
    } else if (parsed && parser.operands < flags->min_operands) {
        refuse(&parser, "needs another argument", "");
    }
    free(options);
    free(words);
    return !parser.answered;
}

char *flags_take_token(const struct flags *flags)
{
    char *typed = (char *)flags->operands[0];
    const char *text = typed ? typed : getenv("MUSTER_TOKEN");
    char *token = text && *text ? alloc_string(text) : NULL;
    if (typed)
        memset(typed, '*', strlen(typed));
    unsetenv("MUSTER_TOKEN"); /* which tasks have no business with */
    return token;
}

size_t flags_count_own(size_t count, char *const *argv)
{
    size_t own = 0;
    while (own < count && strcmp(argv[own], "--") != 0)
        own++;
    return own;
}
