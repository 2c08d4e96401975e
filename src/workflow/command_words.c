#include "workflow/command_words.h"

#include <stdbool.h>
#include <string.h>

#define WORD_ENDS " \t\n;&|<>()`"
#define PART_ENDS WORD_ENDS "=,:@'\"\\"

/* Takes one of the shell's words off *rest, and appends it without its quotes. */
static void read_word(const char **rest, struct buffer *word)
{
    const char *at = *rest;
    for (char quote = '\0'; *at && (quote || !strchr(WORD_ENDS, *at)); at++) {
        const bool escapes =
            *at == '\\' && at[1] && quote != '\'' && (!quote || strchr("$`\"\\\n", at[1]));
        at += escapes;
        if (!escapes && *at == quote)
            quote = '\0';
        else if (!escapes && !quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (!escapes || *at != '\n')
            buffer_add_byte(word, *at);
    }
    *rest = at;
}

static void add_word(struct buffer *words, const char *word, size_t size)
{
    buffer_add(words, word, size);
    buffer_add_byte(words, '\0');
}

static void add_parts(struct buffer *words, const char *word)
{
    const char *value = strchr(word, '=');
    if (value && strpbrk(value + 1, PART_ENDS))
        add_word(words, value + 1, strlen(value + 1));
    while (*word) {
        const size_t gap = strspn(word, PART_ENDS), size = strcspn(word + gap, PART_ENDS);
        if (size && !memchr(word, '>', gap))
            add_word(words, word + gap, size);
        word += gap + size;
    }
}

void command_words_find(const char *command, struct buffer *words)
{
    struct buffer word = {0};
    while (*command) {
        const size_t gap = strspn(command, WORD_ENDS);
        const bool is_written = memchr(command, '>', gap) && !memchr(command, '(', gap);
        command += gap;
        if (*command == '#') {
            command += strcspn(command, "\n");
            continue;
        }
        buffer_clear(&word);
        read_word(&command, &word);
        if (is_written || !word.size)
            continue;
        add_word(words, word.data, word.size);
        if (strpbrk(word.data, PART_ENDS))
            add_parts(words, word.data);
    }
    buffer_free(&word);
}
