#include "daemon/saved_options.h"

#include "base/console.h"
#include "base/file.h"
#include "daemon/reboot.h"
#include "input/template/quote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The file has the options as a shell would take them, each as --NAME or --NAME=VALUE. */
#define FILE_NAME "options"

enum { FILE_MAX_BYTES = 4 << 20 };

static bool is_set(const struct flag *flag)
{
    return flag->given    ? *flag->given
           : flag->values ? flag->values->count > 0
                          : *flag->value != NULL;
}

/* Appends to the line the saved words that it has used. */
static void recall_flag(const struct flag *flag, const struct words *words, struct buffer *line)
{
    const size_t size = strlen(flag->name);
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (strncmp(word, flag->name, size) != 0 || word[size] != (flag->given ? '\0' : '='))
            continue;
        if (flag->given)
            *flag->given = true;
        else if (flag->values)
            words_add(flag->values, word + size + 1);
        else
            *flag->value = word + size + 1;
        buffer_add_byte(line, ' ');
        quote_word(line, word);
    }
}

bool saved_options_read(enum home_area area, struct words *words, struct error *error)
{
    char *path = home_path(area, FILE_NAME, error);
    if (!path)
        return false;
    struct buffer text = {0};
    const bool read =
        (file_read_all(path, FILE_MAX_BYTES, &text) || errno == ENOENT || errno == ENOTDIR ||
         fail_errno(error, "cannot read %s", path)) &&
        (quote_split(buffer_text(&text), words, error) ||
         fail_wrap(error, "%s is damaged (%s); --forget-options replaces it", path, error->text));
    buffer_free(&text);
    free(path);
    return read;
}

bool saved_options_recall(struct flags *flags, enum home_area area, bool is_own,
                          struct words *words, struct error *error)
{
    const bool read = saved_options_read(area, words, error);
    struct buffer line = {0};
    for (const struct flag *flag = flags->list; read && flag->name; flag++)
        if (!flag->once && !is_set(flag))
            recall_flag(flag, words, &line);
    if (line.size && is_own)
        console_say("keeping%s from the last start, unless you add --forget-options", line.data);
    buffer_free(&line);
    return read;
}

static void add_option(struct buffer *text, const struct flag *flag, const char *value)
{
    buffer_format(text, "%s%s", flag->name, value ? "=" : "");
    if (value)
        quote_word(text, value);
    buffer_add_byte(text, '\n');
}

bool saved_options_store(const struct flags *flags, enum home_area area, struct error *error)
{
    struct buffer text = {0}, old = {0};
    for (const struct flag *flag = flags->list; flag->name; flag++) {
        if (flag->once || !is_set(flag))
            continue;
        for (size_t i = 0; flag->values && i < flag->values->count; i++)
            add_option(&text, flag, flag->values->items[i]);
        if (!flag->values)
            add_option(&text, flag, flag->given ? NULL : *flag->value);
    }
    char *path = home_path(area, FILE_NAME, error);
    if (path)
        file_read_all(path, FILE_MAX_BYTES, &old);
    /* A restart with the same options writes nothing, so it works on a full disk. */
    const bool stored = path && (strcmp(buffer_text(&old), buffer_text(&text)) == 0 ||
                                 reboot_write_file(path, text.data, error));
    free(path);
    buffer_free(&old);
    buffer_free(&text);
    return stored;
}
