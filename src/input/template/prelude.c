#include "input/template/prelude.h"

#include "base/file.h"
#include "input/template/quote.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux takes 128 KiB for a variable, with its name. */
enum { PRELUDE_MAX_BYTES = 131072 - sizeof PRELUDE_VARIABLE "=" };

bool prelude_prepare(Wire__Job *spec, struct error *error)
{
    unsetenv("PARALLEL_CSH"); /* it was this run's command line, and is not that of a task's */
    const char *value = getenv(PRELUDE_VARIABLE);
    if (!value || !*value)
        return true;
    if (spec->function)
        return fail_about(error, "function",
                          "$" PRELUDE_VARIABLE " needs a shell, which --function lacks; unset it");
    struct buffer code = {0};
    if (access(value, F_OK) != 0) {
        buffer_add_text(&code, value);
    } else if (!file_read_all(value, PRELUDE_MAX_BYTES, &code)) {
        error_format_errno(error,
                           "cannot read %s, which $" PRELUDE_VARIABLE " names (up to %d bytes)",
                           value, PRELUDE_MAX_BYTES);
        buffer_free(&code);
        return false;
    }
    /* Byte 1 stands for a newline, which some shells cannot keep in a variable. */
    for (char *at = buffer_text(&code); (at = strchr(at, '\1'));)
        *at = '\n';
    setenv(PRELUDE_VARIABLE, code.data, 1);
    buffer_free(&code);
    spec->syntax->prelude = true;
    return true;
}

void prelude_wrap(const Wire__Syntax *syntax, struct buffer *command)
{
    if (!syntax->prelude)
        return;
    char *inner = buffer_take(command);
    const enum quote_dialect dialect = quote_dialect_of(syntax->shell);
    if (dialect != QUOTE_POSIX) {
        /* csh cannot evaluate several lines of a variable, so a second shell gets them as text. */
        const char *const words[] = {"code=$" PRELUDE_VARIABLE "; unset " PRELUDE_VARIABLE
                                     "; exec \"$0\" -c \"$(printf '%s\\n%s' \"$code\" \"$1\")\"",
                                     syntax->shell, inner};
        buffer_add_text(command, "exec /bin/sh -c");
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            buffer_add_byte(command, ' ');
            quote_word_in(dialect, command, words[i]);
        }
    } else {
        buffer_add_text(command, "eval \"unset " PRELUDE_VARIABLE "; $" PRELUDE_VARIABLE "\"\n");
        /* zsh reads all its lines before it runs one, so without a second eval it sees no alias. */
        if (strstr(quote_shell_name(syntax->shell), "zsh")) {
            buffer_add_text(command, "eval ");
            quote_word(command, inner);
        } else {
            buffer_add_text(command, inner);
        }
    }
    free(inner);
}
