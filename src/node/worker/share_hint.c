#include "node/worker/share_hint.h"

#include "base/file.h"
#include "base/text.h"
#include "host/sandbox/sandbox_init.h"
#include "wire/result.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WORDS = 256, SHOWN_BYTES = 300 };

/* What ends a word of a command or of a message. The last three bytes are those of ‘ and ’. */
static const char separators[] = " \t\r\n\"'`:;,=<>|&()[]\xe2\x80\x98\x99";

static const char *const file_errors[] = {"No such file", "not found",    "Read-only file system",
                                          "cannot open",  "can't open",   "does not exist",
                                          "nonexistent",  "would be lost"};
static const char *const network_errors[] = {"Network is unreachable", "not resolve",
                                             "name resolution", "Name or service not known"};

static bool mentions(const char *text, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasestr(text, phrases[i]))
            return true;
    return false;
}

/* The directory to share for a file that exists, or that a task may have wanted to create in a
 * directory that does. NULL if there is none, or no need. The caller frees it. */
static char *find_lacking(const struct sandbox_policy *policy, const char *path, bool may_be_new)
{
    char *real = realpath(path, NULL);
    struct stat status;
    const bool is_directory = real && stat(real, &status) == 0 && S_ISDIR(status.st_mode);
    if (!is_directory && (real ? !sandbox_policy_shows(policy, real) : may_be_new)) {
        char *parent = file_parent(real ? real : path);
        free(real);
        real = realpath(parent, NULL);
        free(parent);
    }
    if (real && !sandbox_policy_shows(policy, real) && sandbox_policy_can_share(policy, real))
        return real;
    free(real);
    return NULL;
}

/* A relative name counts only if it is a file of the job's directory. */
static char *search_words(const struct job_env *job_env, const char *text)
{
    const bool relative = job_env->directory || job_env->sandbox.lacks_directory;
    char *lacking = NULL;
    for (size_t words = 0; !lacking && words < MAX_WORDS && *(text += strspn(text, separators));
         words++) {
        const int size = (int)strcspn(text, separators);
        char *path = *text == '/' ? alloc_bytes(text, (size_t)size)
                                  : alloc_format("%s/%.*s", job_env->spec->directory, size, text);
        if (*text == '/' ||
            (relative && text[strspn(text, ".")] != '\0' && access(path, F_OK) == 0))
            lacking = find_lacking(job_env->sandbox.policy, path, true);
        free(path);
        text += size;
    }
    return lacking;
}

/* The shell names the program that it has not found, in one word or another. */
static char *search_path(const struct job_env *job_env, const char *command)
{
    const Wire__Job *spec = job_env->spec;
    const char *entry = "";
    for (size_t i = 0; i < spec->n_variables; i++)
        if (text_begins(spec->variables[i], "PATH="))
            entry = spec->variables[i] + strlen("PATH=");
    char *lacking = NULL;
    for (size_t entries = 0; !lacking && *entry && entries < MAX_WORDS; entries++) {
        const int size = (int)strcspn(entry, ":");
        char *path =
            alloc_format("%.*s/%.*s", size, entry, (int)strcspn(command, separators), command);
        if (path[0] == '/' && access(path, X_OK) == 0)
            lacking = find_lacking(job_env->sandbox.policy, path, false);
        free(path);
        entry += size + (entry[size] == ':');
    }
    return lacking;
}

/* The word before ": not found" or ": command not found", or else the start of the command. */
static const char *find_program_name(const char *errors, const char *command)
{
    const char *end = strstr(errors, ": command not found");
    end = end ? end : strstr(errors, ": not found");
    while (end && end > errors && !strchr(separators, end[-1]))
        end--;
    return end ? end : command;
}

static char *find_share(const struct job_env *job_env, const char *command, const char *errors,
                        const Wire__Result *result)
{
    char *lacking = search_words(job_env, errors);
    if (!lacking && result_lacks_program(result))
        lacking = search_path(job_env, find_program_name(errors, command));
    if (!lacking)
        lacking = search_words(job_env, command);
    if (!lacking && job_env->sandbox.lacks_directory &&
        mentions(errors, file_errors, COUNT_OF(file_errors)) &&
        sandbox_policy_can_share(job_env->sandbox.policy, job_env->spec->directory))
        lacking = alloc_string(job_env->spec->directory);
    return lacking;
}

void share_hint_add(const struct job_env *job_env, const char *node_name, const char *command,
                    Wire__Result *result)
{
    struct buffer errors = {0}, hint = {0}, shown = {0};
    buffer_format(&errors, "%s\n", result->trouble);
    buffer_add(&errors, result->err_end.data, result->err_end.len);
    const bool offline = !job_env->sandbox.policy->network &&
                         mentions(errors.data, network_errors, COUNT_OF(network_errors));
    char *lacking = offline ? NULL : find_share(job_env, command, errors.data, result);
    text_add_printable(&shown, lacking ? lacking : "", SHOWN_BYTES);
    if (offline || lacking) {
        buffer_format(&hint, "%s%sthe sandbox on %s ", result->trouble,
                      result->trouble[0] ? "; " : "", node_name);
        if (offline)
            buffer_add_text(&hint, "has no network, unless that node starts with --share-network");
        else
            buffer_format(&hint, "does not show %s, unless that node starts with --share %s",
                          buffer_text(&shown), buffer_text(&shown));
        if (result->trouble != protobuf_c_empty_string)
            free(result->trouble);
        result->trouble = buffer_take(&hint);
    }
    free(lacking);
    buffer_free(&shown);
    buffer_free(&errors);
}
