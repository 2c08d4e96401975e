#include "cli/run/embedded_script.h"

#include "host/machine.h"
#include "input/template/quote.h"
#include "ssh/bootstrap.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { LINE_BYTES = 57 }; /* which base64 makes 76 */

static const char head[] = "_muster=${XDG_CACHE_HOME:-$HOME/.cache}/muster/embedded-$_muster\n"
                           "if [ ! -x \"$_muster/muster\" ]; then\n"
                           "    mkdir -p \"$_muster\" || exit\n"
                           "    base64 -d >\"$_muster/part$$\" <<'END_OF_MUSTER' || exit\n";

static const char tail[] =
    "END_OF_MUSTER\n"
    "    for _name in parallel sem; do\n"
    "        ln -s muster \"$_muster/$_name\" 2>/dev/null || [ -h \"$_muster/$_name\" ] || exit\n"
    "    done\n"
    "    chmod +x \"$_muster/part$$\" && mv -f \"$_muster/part$$\" \"$_muster/muster\" || exit\n"
    "fi\n"
    "PATH=$_muster:$PATH\n"
    "unset _muster _name\n"
    "\n"
    "parallel -k echo ::: Put your code here\n";

bool embedded_script_write(struct buffer *script, struct error *error)
{
    struct bootstrap bootstrap = {0};
    if (isatty(STDOUT_FILENO))
        return fail(error, "--embed writes a long script; send it to a file with >");
    const bool found = bootstrap_open(&bootstrap, error);
    if (found) {
        char *shell = machine_calling_shell();
        buffer_format(script,
                      "#!%s\n# This script carries Muster " MUSTER_VERSION
                      " as parallel and sem. Add your code at its end.\n_muster=%.16s\n%s",
                      quote_dialect_of(shell) == QUOTE_POSIX ? shell : "/bin/sh",
                      bootstrap.builds[0].hash.text, head);
        free(shell);
        const struct buffer *program = &bootstrap.builds[0].program;
        for (size_t at = 0; at < program->size; at += LINE_BYTES) {
            unsigned char line[2 * LINE_BYTES];
            EVP_EncodeBlock(line, (const unsigned char *)program->data + at,
                            (int)MIN(program->size - at, LINE_BYTES));
            buffer_format(script, "%s\n", line);
        }
        buffer_add_text(script, tail);
    }
    bootstrap_free(&bootstrap);
    return found;
}
