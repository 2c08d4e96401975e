#include "spec/options/shebang.h"

#include "base/file.h"
#include "base/text.h"
#include "input/template/quote.h"

#include <fcntl.h>
#include <unistd.h>

enum { FIRST_LINE_BYTES = 256 }; /* as much as the kernel reads */

bool shebang_is_given(size_t count, char *const *argv)
{
    return count > 0 && (text_begins(argv[0], "--shebang") || text_begins(argv[0], "--hashbang"));
}

static bool is_script(const char *path)
{
    char line[FIRST_LINE_BYTES + 1] = "";
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool has_text = fd >= 0 && pread(fd, line, FIRST_LINE_BYTES, 0) > 0;
    file_close(&fd);
    line[strcspn(line, "\n")] = '\0';
    return has_text && text_begins(line, "#!") &&
           (strstr(line, "--shebang") || strstr(line, "--hashbang"));
}

static void add_quoted(struct words *words, const char *text)
{
    struct buffer word = {0};
    quote_word(&word, text);
    words_adopt(words, buffer_take(&word));
}

/* The kernel gives the rest of the first line as one argument, and `env -S` as several. The script
 * comes next, and then its own arguments. */
bool shebang_rewrite(size_t count, char *const *argv, bool has_items, struct words *words,
                     struct error *error)
{
    size_t script = 1;
    while (script < count && !is_script(argv[script]))
        script++;
    if (script >= count)
        return fail(error, "--shebang is for the first line of a script, as in "
                           "#!/usr/bin/parallel --shebang -k echo");
    const size_t size = strcspn(argv[0], " \t\r");
    const bool wraps = size > 4 && strncmp(argv[0] + size - 4, "wrap", 4) == 0;
    if (!wraps) {
        words_add(words, "--skip-first-line");
        words_add(words, "--arg-file");
        words_add(words, argv[script]);
    }
    char *line = alloc_bytes(argv[0] + size, strcspn(argv[0] + size, "\r"));
    const bool split = quote_split(line, words, error);
    free(line);
    for (size_t i = 1; i < script; i++)
        words_add(words, argv[i]);
    if (wraps)
        add_quoted(words, argv[script]);
    if (wraps && has_items)
        words_add(words, ":::");
    for (size_t i = script + 1; i < count; i++)
        (has_items ? words_add : add_quoted)(words, argv[i]);
    return split || fail_wrap(error, "%s, line 1: %s", argv[script], error->text);
}
