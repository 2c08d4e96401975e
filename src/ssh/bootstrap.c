#include "ssh/bootstrap.h"

#include "base/file.h"
#include "ssh/prompt.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PROGRAM_MAX_BYTES = 256 << 20, HASH_DIGITS = 32 };

/* Hosts that share the cache over NFS each receive a draft of their own, and the first one to be
 * whole is linked into place. A rename could replace a file that another host is running, so it
 * is only for file systems without links. */
static const char functions[] =
    "say() { printf '\\n%s' \"$1\"; }\n"
    "whole() { [ -f \"$1\" ] && [ \"$(sha256sum <\"$1\" | head -c ${#hash})\" = $hash ]; }\n"
    "prune() {\n"
    "  for old in \"$builds\"/*/; do\n"
    "    set -- \"$old\"keep*\n"
    "    [ -e \"$1\" ] || find \"${old%/}\" -prune -mtime +7 -exec rm -rf {} +\n"
    "  done\n"
    "}\n"
    "receive() {\n"
    "  why=\"cannot write to $build; MUSTER_HOME on that host can name another place\"\n"
    "  (umask 077; mkdir -p \"$build\") && [ -w \"$build\" ] || return\n"
    "  draft=$build/draft.$(uname -n).$$\n"
    "  trap 'rm -f \"$draft\"; exit 1' HUP PIPE TERM\n"
    "  say '" BOOTSTRAP_SEND "'\n"
    "  head -c $size >\"$draft\" && whole \"$draft\" && chmod 700 \"$draft\" || {\n"
    "    rm -f \"$draft\"; echo \"cannot store the program in $build\" >&2; exit 1\n"
    "  }\n"
    "  [ ! -f \"$muster\" ] || whole \"$muster\" || rm -f \"$muster\"\n"
    "  ln \"$draft\" \"$muster\" 2>/dev/null || whole \"$muster\" || mv -f \"$draft\" \"$muster\"\n"
    "  rm -f \"$draft\"\n"
    "  trap - HUP PIPE TERM\n"
    "  prune 2>/dev/null\n"
    "  :\n"
    "}\n"
    "ours() {\n"
    "  why=\"it is $(uname -sm), and this build is for $system\"\n"
    "  [ \"$(uname -sm)\" = \"$system\" ] || return\n"
    "  why='it lacks sha256sum, which checks our build'\n"
    "  command -v sha256sum >/dev/null || return\n"
    "  touch -c \"$build\" 2>/dev/null\n"
    "  whole \"$muster\" || receive || return\n"
    "  why=$(\"$muster\" --version 2>&1 </dev/null) || {\n"
    "    why=\"our build does not run there ($why)\"; return 1\n"
    "  }\n"
    "}\n";

/* The same places as home_directory(). */
static const char steps[] =
    "say '" BOOTSTRAP_HELLO "'\n"
    "unset " PROMPT_VARIABLE "\n"
    "builds=${MUSTER_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/muster}/builds\n"
    "build=$builds/$hash\n"
    "muster=$build/muster\n"
    "ours || muster=$(command -v muster) || {\n"
    "  echo \"$why, and no muster is installed on its PATH\" >&2; exit 1\n"
    "}\n"
    "say '" BOOTSTRAP_READY "'\n";

static char *find_program(void)
{
    static const char self[] = "/proc/self/exe";
    char *path = realpath(self, NULL);
    char *directory = file_parent(path ? path : self);
    char *sibling = alloc_format("%s/muster-static", directory);
    free(directory);
    free(path);
    if (access(sibling, R_OK) == 0)
        return sibling;
    free(sibling);
    return alloc_string(self);
}

bool bootstrap_open(struct bootstrap *bootstrap, struct error *error)
{
    char *path = find_program();
    const bool found = file_read_all(path, PROGRAM_MAX_BYTES, &bootstrap->program) ||
                       fail_errno(error, "cannot read %s", path);
    free(path);
    if (!found)
        return false;
    const struct blob blob = blob_of_bytes(bootstrap->program.data, bootstrap->program.size);
    bootstrap->hash = blob_name(&blob);
    return true;
}

void bootstrap_write_script(const struct bootstrap *bootstrap, const char *command,
                            struct buffer *script)
{
    struct utsname system;
    uname(&system);
    /* In braces, all of it is read before any of it runs. */
    buffer_format(script, "{\nsize=%zu hash=%.*s system='%s %s'\n%s%s%s\nexit\n}\n",
                  bootstrap->program.size, HASH_DIGITS, bootstrap->hash.text, system.sysname,
                  system.machine, functions, steps, command);
}

void bootstrap_free(struct bootstrap *bootstrap)
{
    buffer_free(&bootstrap->program);
}
