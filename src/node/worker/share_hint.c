#include "node/worker/share_hint.h"

#include "base/file.h"
#include "base/text.h"
#include "host/sandbox/sandbox_init.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WORDS = 256, SHOWN_BYTES = 300 };

/* What ends a word of a command or of a message. The last three bytes are those of ‘ and ’. */
static const char separators[] = " \t\r\n\"'`:;,=<>|&()[]\xe2\x80\x98\x99";

static const char *const file_errors[] = {": No such file",      ": Read-only file system",
                                          ": Permission denied", ": not found",
                                          "No such file",        "cannot open",
                                          "can't open",          "does not exist",
                                          "would be lost"};
static const char *const network_errors[] = {"Network is unreachable", "not resolve",
                                             "name resolution",        "Name or service not known",
                                             "Connection refused",     "Couldn't connect"};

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
static char *search_words(const struct job_env *job_env, const char *text, bool relative)
{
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

/* Empty if the job has none. */
static const char *value_of(const Wire__Job *spec, const char *name)
{
    const size_t size = strlen(name);
    for (size_t i = 0; i < spec->n_variables; i++)
        if (text_begins(spec->variables[i], name) && spec->variables[i][size] == '=')
            return spec->variables[i] + size + 1;
    return "";
}

/* The first directory of the job's list that has the file whose name begins the text, or NULL. */
static char *search_list(const Wire__Job *spec, const char *variable, const char *text)
{
    const char *entry = value_of(spec, variable);
    char *found = NULL;
    for (size_t entries = 0; !found && *entry && entries < MAX_WORDS; entries++) {
        const size_t size = strcspn(entry, ":");
        char *path =
            alloc_format("%.*s/%.*s", (int)size, entry, (int)strcspn(text, separators), text);
        if (*entry == '/' && access(path, F_OK) == 0)
            found = alloc_bytes(entry, size);
        free(path);
        entry += size + (entry[size] == ':');
    }
    return found;
}

/* A program of an environment needs all of that. */
static char *search_software(const struct job_env *job_env, const char *variable, const char *text)
{
    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    char *found = text ? search_list(job_env->spec, variable, text) : NULL;
    const char *needed = found;
    for (size_t i = 0; found && i < COUNT_OF(environments); i++) {
        const char *prefix = value_of(job_env->spec, environments[i]);
        if (*prefix && text_begins(found, prefix))
            needed = prefix;
    }
    char *lacking = needed ? find_lacking(job_env->sandbox.policy, needed, false) : NULL;
    free(found);
    return lacking;
}

/* The word before the phrase, or NULL. */
static const char *word_before(const char *text, const char *phrase)
{
    const char *word = strstr(text, phrase);
    while (word && word > text && strchr(separators, word[-1]))
        word--;
    while (word && word > text && !strchr(separators, word[-1]))
        word--;
    return word;
}

/* Whether the errors are about a file that may have been meant to be in the job's directory. */
static bool misses_relative_file(const char *errors)
{
    for (size_t i = 0; i < COUNT_OF(file_errors); i++) {
        const char *word = word_before(errors, file_errors[i]);
        if (word)
            return file_errors[i][0] != ':' || *word != '/' || text_begins(word, SANDBOX_DIRECTORY);
    }
    return false;
}

static char *find_share(const struct job_env *job_env, const char *command, const char *errors,
                        bool names_files)
{
    const bool lacks_directory = job_env->sandbox.lacks_directory && !names_files;
    const bool relative = lacks_directory || (job_env->directory && !names_files);
    /* A program of the same name in the system may have run in place of the user's. */
    const char *const software[][2] = {
        {"PATH", word_before(errors, ": command not found")},
        {"PATH", word_before(errors, ": not found")},
        {"LD_LIBRARY_PATH", word_before(errors, ": cannot open shared object")},
        {"PATH", command}};
    char *lacking = search_words(job_env, errors, relative);
    for (size_t i = 0; !lacking && i < COUNT_OF(software); i++)
        lacking = search_software(job_env, software[i][0], software[i][1]);
    if (!lacking)
        lacking = search_words(job_env, command, relative);
    if (!lacking && lacks_directory && misses_relative_file(errors) &&
        sandbox_policy_can_share(job_env->sandbox.policy, job_env->spec->directory))
        lacking = alloc_string(job_env->spec->directory);
    return lacking;
}

void share_hint_add(const struct job_env *job_env, const char *node_name, const char *command,
                    bool names_files, Wire__Result *result)
{
    struct buffer errors = {0}, hint = {0}, shown = {0};
    buffer_format(&errors, "%s\n", result->trouble);
    buffer_add(&errors, result->err_end.data, result->err_end.len);
    const bool offline = !job_env->sandbox.policy->network &&
                         mentions(errors.data, network_errors, COUNT_OF(network_errors));
    char *lacking = offline ? NULL : find_share(job_env, command, errors.data, names_files);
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
