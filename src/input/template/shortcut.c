#include "input/template/shortcut.h"

#include "input/template/quote.h"

#include <stdlib.h>
#include <string.h>

struct shortcut {
    bool possible;
    struct words functions; /* exported by bash */
};

/* Keywords and builtins of bash and dash. */
static const char shell_words[] =
    ". : [ [[ ]] ! { } alias bg bind break builtin caller case cd chdir command compgen complete "
    "compopt continue coproc declare dirs disown do done echo elif else enable esac eval exec exit "
    "export false fc fg fi for function getopts hash help history if in jobs kill let local logout "
    "mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source "
    "suspend test then time times trap true type typeset ulimit umask unalias unset until wait "
    "while";

/* They would show that the shell did not set _, SHLVL and PWD. */
static const char environment_viewers[] = "env printenv";

/* Each makes the shell run other code, or find and start programs in another way. */
static const char shell_settings[] =
    "BASH_ENV ENV SHELLOPTS BASHOPTS BASH_COMPAT BASH_XTRACEFD EXECIGNORE POSIXLY_CORRECT";

static bool is_listed(const char *list, const char *name, size_t name_size)
{
    while (*list) {
        const size_t size = strcspn(list, " ");
        if (size == name_size && memcmp(list, name, size) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

static bool has_word(const char *list, const char *name)
{
    return is_listed(list, name, strlen(name));
}

/* The variable is BASH_FUNC_name%%, or BASH_FUNC_name() in some distributions. */
static void note_function(struct shortcut *shortcut, const char *variable, size_t size)
{
    static const char prefix[] = "BASH_FUNC_";
    const size_t prefix_size = sizeof prefix - 1;
    const size_t suffix_size = 2;
    if (size > prefix_size + suffix_size && memcmp(variable, prefix, prefix_size) == 0)
        words_adopt(&shortcut->functions,
                    alloc_bytes(variable + prefix_size, size - prefix_size - suffix_size));
}

struct shortcut *shortcut_new(const char *shell, char *const *environment)
{
    struct shortcut *shortcut = alloc_zeroed(1, sizeof *shortcut);
    bool has_path = false;
    bool has_setting = false;
    for (; *environment; environment++) {
        const size_t size = strcspn(*environment, "=");
        has_path |= is_listed("PATH", *environment, size);
        has_setting |= is_listed(shell_settings, *environment, size);
        note_function(shortcut, *environment, size);
    }
    shortcut->possible =
        has_path && !has_setting && has_word("bash dash sh", quote_shell_name(shell));
    return shortcut;
}

/* True if the command has only words, blanks, quotes and backslashes. */
static bool is_simple(const char *command)
{
    char quote = '\0';
    for (const char *at = command; *at; at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (quote == '\'') {
            continue;
        } else if (*at == '\\') {
            if (*++at == '\0')
                return false;
        } else if (strchr(quote ? "$`" : "$`*?[]{}~<>|&;()#!\n", *at)) {
            return false;
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        }
    }
    return true;
}

static bool is_program(const struct shortcut *shortcut, const char *name)
{
    /* The shell takes a leading - or + for its own option, and % for a job. */
    return !strchr("-+%", name[0]) && !strchr(name, '=') && !has_word(shell_words, name) &&
           !has_word(environment_viewers, quote_shell_name(name)) &&
           !words_contain(&shortcut->functions, name);
}

bool shortcut_split(const struct shortcut *shortcut, const char *command, struct words *argv)
{
    if (!shortcut->possible || !is_simple(command))
        return false;
    struct error ignored; /* the shell words its own syntax errors */
    if (quote_split(command, argv, &ignored) && argv->count > 0 &&
        is_program(shortcut, argv->items[0]))
        return true;
    words_free(argv);
    return false;
}

void shortcut_free(struct shortcut *shortcut)
{
    if (!shortcut)
        return;
    words_free(&shortcut->functions);
    free(shortcut);
}
