#include "input/template/quote.h"

#include <string.h>

static bool is_plain_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '-' && byte <= '9') || byte == '_' || byte == '+';
}

bool quote_is_plain(const char *value)
{
    while (is_plain_byte(*value))
        value++;
    return *value == '\0';
}

void quote_escape(struct buffer *text, const char *value, const char *special)
{
    for (;;) {
        const size_t size = strcspn(value, special);
        buffer_add(text, value, size);
        if (value[size] == '\0')
            return;
        buffer_add_byte(text, '\\');
        buffer_add_byte(text, value[size]);
        value += size + 1;
    }
}

/* Runs of apostrophes go in double quotes, and everything else in single ones. */
static void add_for_posix(struct buffer *text, const char *value)
{
    while (*value) {
        const bool apostrophes = *value == '\'';
        const char mark = apostrophes ? '"' : '\'';
        const size_t size = apostrophes ? strspn(value, "'") : strcspn(value, "'");
        buffer_add_byte(text, mark);
        buffer_add(text, value, size);
        buffer_add_byte(text, mark);
        value += size;
    }
}

/* csh expands ! even in single quotes, and keeps a newline only if it is escaped and quoted. */
static void add_for_csh(struct buffer *text, const char *value)
{
    for (; *value; value++) {
        if (*value == '\n') {
            buffer_add_text(text, "\"\\\n\"");
            continue;
        }
        if (!is_plain_byte(*value) && !strchr("%,:@", *value))
            buffer_add_byte(text, '\\');
        buffer_add_byte(text, *value);
    }
}

static void add_for_fish(struct buffer *text, const char *value)
{
    buffer_add_byte(text, '\'');
    quote_escape(text, value, "\\'");
    buffer_add_byte(text, '\'');
}

void quote_word_in(enum quote_dialect dialect, struct buffer *text, const char *value)
{
    if (*value == '\0')
        buffer_add_text(text, "''");
    else if (quote_is_plain(value))
        buffer_add_text(text, value);
    else if (dialect == QUOTE_CSH)
        add_for_csh(text, value);
    else if (dialect == QUOTE_FISH)
        add_for_fish(text, value);
    else
        add_for_posix(text, value);
}

void quote_word(struct buffer *text, const char *value)
{
    quote_word_in(QUOTE_POSIX, text, value);
}

const char *quote_shell_name(const char *shell)
{
    const char *slash = strrchr(shell, '/');
    return slash ? slash + 1 : shell;
}

enum quote_dialect quote_dialect_of(const char *shell)
{
    const char *name = quote_shell_name(shell);
    if (strcmp(name, "csh") == 0 || strcmp(name, "tcsh") == 0 || strcmp(name, "bsd-csh") == 0)
        return QUOTE_CSH;
    return strcmp(name, "fish") == 0 ? QUOTE_FISH : QUOTE_POSIX;
}

/* Reads from an opening quote to just past its partner; NULL if it has none. */
static const char *read_quoted(const char *at, struct buffer *word)
{
    const char mark = *at++;
    for (; *at != mark; at++) {
        if (*at == '\0')
            return NULL;
        const bool escaped = mark == '"' && *at == '\\' && at[1] && strchr("$`\"\\\n", at[1]);
        if (escaped && *++at == '\n')
            continue;
        buffer_add_byte(word, *at);
    }
    return at + 1;
}

/* Returns the end of the word; NULL if a quote stays open. */
static const char *read_word(const char *at, struct buffer *word)
{
    while (at && !strchr(" \t\n", *at)) {
        if (*at == '\'' || *at == '"') {
            at = read_quoted(at, word);
        } else if (*at == '\\' && at[1]) {
            if (at[1] != '\n')
                buffer_add_byte(word, at[1]);
            at += 2;
        } else {
            buffer_add_byte(word, *at++);
        }
    }
    return at;
}

static const char *skip_space(const char *at)
{
    for (;; at += 2) {
        at += strspn(at, " \t\n");
        if (at[0] != '\\' || at[1] != '\n')
            return at;
    }
}

bool quote_split(const char *text, struct words *words, struct error *error)
{
    for (const char *at = skip_space(text); *at;) {
        struct buffer word = {0};
        const char *end = read_word(at, &word);
        if (!end) {
            buffer_free(&word);
            return fail(error, "a quote is not closed in: %s", at);
        }
        words_adopt(words, buffer_take(&word));
        at = skip_space(end);
    }
    return true;
}
