#include "ssh/bootstrap.h"

#include "base/file.h"
#include "base/text.h"
#include "host/kernel/descriptor.h"
#include "ssh/prompt.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PROGRAM_MAX_BYTES = 256 << 20, HASH_DIGITS = 32 };

#define STATIC_NAME "muster-static"
#define REQUEST(hash) "muster-bootstrap: send " hash "\n"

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
    "  say \"" REQUEST(
        "$hash") "\"\n"
                 "  head -c $size >\"$draft\" && whole \"$draft\" && chmod 700 \"$draft\" || {\n"
                 "    rm -f \"$draft\"; echo \"cannot store the program in $build\" >&2; exit 1\n"
                 "  }\n"
                 "  [ ! -f \"$muster\" ] || whole \"$muster\" || rm -f \"$muster\"\n"
                 "  ln \"$draft\" \"$muster\" 2>/dev/null || whole \"$muster\" || mv -f \"$draft\" "
                 "\"$muster\"\n"
                 "  rm -f \"$draft\"\n"
                 "  trap - HUP PIPE TERM\n"
                 "  prune 2>/dev/null\n"
                 "  :\n"
                 "}\n"
                 "ours() {\n"
                 "  why=\"it is $system, there is no " STATIC_NAME "-${system##* } to send\"\n"
                 "  [ \"$size\" ] || return\n"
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

static bool add_build(struct bootstrap *bootstrap, const char *machine, const char *path,
                      struct error *error)
{
    struct bootstrap_build build = {0};
    if (!file_read_all(path, PROGRAM_MAX_BYTES, &build.program)) {
        error_format_errno(error, "cannot read %s", path);
        buffer_free(&build.program);
        return false;
    }
    const struct blob blob = blob_of_bytes(build.program.data, build.program.size);
    build.machine = alloc_string(machine);
    build.hash = blob_name(&blob);
    build.request = alloc_format(REQUEST("%.*s"), HASH_DIGITS, build.hash.text);
    bootstrap->builds = alloc_resize(bootstrap->builds, bootstrap->count + 1, sizeof build);
    bootstrap->builds[bootstrap->count++] = build;
    return true;
}

static bool add_own_build(struct bootstrap *bootstrap, const char *directory, struct error *error)
{
    struct utsname system;
    uname(&system);
    char *path = alloc_format("%s/" STATIC_NAME, directory);
    const bool added =
        add_build(bootstrap, system.machine, access(path, R_OK) == 0 ? path : OWN_PROGRAM, error);
    free(path);
    return added;
}

/* NULL for any other name. What it returns is safe in a script. */
static const char *machine_in(const char *name)
{
    const char *machine = text_begins(name, STATIC_NAME "-") ? name + strlen(STATIC_NAME "-") : "";
    return *machine && !machine[strspn(machine, "abcdefghijklmnopqrstuvwxyz0123456789_")] ? machine
                                                                                          : NULL;
}

static bool add_named_builds(struct bootstrap *bootstrap, const char *directory,
                             struct error *error)
{
    DIR *listing = opendir(directory);
    bool added = true;
    for (const struct dirent *entry; added && listing && (entry = readdir(listing));) {
        const char *machine = machine_in(entry->d_name);
        if (!machine)
            continue;
        char *path = alloc_format("%s/%s", directory, entry->d_name);
        added = add_build(bootstrap, machine, path, error);
        free(path);
    }
    if (listing)
        closedir(listing);
    return added;
}

bool bootstrap_open(struct bootstrap *bootstrap, struct error *error)
{
    char *path = realpath(OWN_PROGRAM, NULL);
    char *directory = file_parent(path ? path : OWN_PROGRAM);
    const bool opened =
        add_own_build(bootstrap, directory, error) && add_named_builds(bootstrap, directory, error);
    free(directory);
    free(path);
    return opened;
}

void bootstrap_write_script(const struct bootstrap *bootstrap, const char *command,
                            struct buffer *script)
{
    /* In braces, all of it is read before any of it runs. */
    buffer_add_text(script, "{\nsystem=$(uname -sm) size= hash=none\n");
    for (size_t i = 0; i < bootstrap->count; i++) {
        const struct bootstrap_build *build = &bootstrap->builds[i];
        buffer_format(script, "[ \"$system\" != 'Linux %s' ] || size=%zu hash=%.*s\n",
                      build->machine, build->program.size, HASH_DIGITS, build->hash.text);
    }
    buffer_format(script, "%s%s%s\nexit\n}\n", functions, steps, command);
}

void bootstrap_free(struct bootstrap *bootstrap)
{
    for (size_t i = 0; i < bootstrap->count; i++) {
        free(bootstrap->builds[i].machine);
        buffer_free(&bootstrap->builds[i].program);
        free(bootstrap->builds[i].request);
    }
    free(bootstrap->builds);
    *bootstrap = (struct bootstrap){0};
}
