#include "spec/options/flags.h"

#include "base/alloc.h"
#include "base/console.h"

#include <stdlib.h>
#include <string.h>

static bool refuse(struct flags *flags, const char *what, const char *word)
{
    console_say("%s %s%s; see `muster %s --help`", flags->command, what, word, flags->command);
    flags->status = CONSOLE_FAILED;
    return false;
}

/* *attached gets the value that came in the same word, or NULL. */
static const struct flag *find(const struct flags *flags, const char *word, const char **attached)
{
    const size_t length = strcspn(word, "=");
    for (const struct flag *flag = flags->list; flag && flag->name; flag++) {
        if (flag->letter == word[1]) {
            *attached = word[2] ? word + 2 : NULL;
            return flag;
        }
        if (strlen(flag->name) == length && strncmp(flag->name, word, length) == 0) {
            *attached = word[length] ? word + length + 1 : NULL;
            return flag;
        }
    }
    return NULL;
}

/* Moves *index past a value that is a word of its own. */
static bool take_flag(struct flags *flags, size_t count, char *const *argv, size_t *index)
{
    const char *word = argv[*index];
    const char *attached = NULL;
    const struct flag *flag = find(flags, word, &attached);
    if (!flag || (flag->given && attached))
        return refuse(flags, "does not take ", word);
    if (flag->given)
        return *flag->given = true;
    if (!attached && *index + 1 == count)
        return refuse(flags, "needs a value after ", word);
    const char *value = attached ? attached : argv[++*index];
    if (flag->values)
        words_add(flag->values, value);
    else
        *flag->value = value;
    return true;
}

bool flags_parse(struct flags *flags, size_t count, char *const *argv)
{
    size_t operands = 0;
    bool options_ended = false;
    flags->taken = count;
    for (size_t i = 0; i < count; i++) {
        const char *word = argv[i];
        if (options_ended || word[0] != '-' || !word[1]) {
            if (flags->ends_at_operand) {
                flags->taken = i;
                break;
            }
            if (operands == flags->max_operands)
                return refuse(flags, "does not take ", word);
            flags->operands[operands++] = word;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            flags->status = console_print_format("%s", flags->usage);
            return false;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!take_flag(flags, count, argv, &i)) {
            return false;
        }
    }
    return operands >= flags->min_operands || refuse(flags, "needs another argument", "");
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
