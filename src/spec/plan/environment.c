#include "spec/plan/environment.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FUNCTION_PREFIX "BASH_FUNC_"

/* Each list holds names, in which * stands for any text, with a space after each. */

/* These go as a set: what is unset here is unset in the task. */
static const char mirrored[] =
    "LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT "
    "LC_MESSAGES LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME PYTHONHOME "
    "VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_SHLVL ";

static const char harmless[] =
    "PATH TZ POSIXLY_CORRECT NO_COLOR SOURCE_DATE_EPOCH "
    "LD_LIBRARY_PATH LD_RUN_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH MANPATH "
    "PKG_CONFIG_PATH CMAKE_PREFIX_PATH "
    "CC CXX CPP FC F77 F90 AR AS LD NM RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS FFLAGS FCFLAGS "
    "LDFLAGS "
    "PYTHONPATH PYTHONUSERBASE PYTHONNOUSERSITE PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8 "
    "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONOPTIMIZE PYTHONWARNINGS PYENV_VERSION "
    "MPLBACKEND VIRTUAL_ENV_PROMPT CONDA_PROMPT_MODIFIER CONDA_EXE CONDA_PYTHON_EXE "
    "R_HOME R_LIBS R_LIBS_USER R_LIBS_SITE PERL5LIB PERLLIB RUBYLIB GEM_HOME GEM_PATH "
    "RBENV_VERSION NODE_PATH NODE_ENV JAVA_HOME CLASSPATH JULIA_PROJECT JULIA_LOAD_PATH "
    "JULIA_DEPOT_PATH GOPATH GOROOT GOMAXPROCS RUSTUP_TOOLCHAIN LUA_PATH LUA_CPATH MATLABPATH "
    "TEXINPUTS LOADEDMODULES MODULEPATH *_NUM_THREADS OMP_STACKSIZE OMP_SCHEDULE OMP_DYNAMIC "
    "MKL_INTERFACE_LAYER MKL_THREADING_LAYER ";

/* What means something only on this machine, in this login or in this allocation. */
static const char local[] =
    "_ HOME PWD OLDPWD SHELL MAIL HISTFILE TMP TEMP TEMPDIR *TMPDIR *DISPLAY XAUTHORITY "
    "ICEAUTHORITY XDG_* DBUS_* GNOME_* KDE_* SSH_* GPG_* KRB5* TMUX* VSCODE_* *_ASKPASS "
    "*_DIRECTORY *_SOCK *_SOCKET *_TTY *_VISIBLE_DEVICES CUDA_MPS_* SLURM* SRUN_* SBATCH_* PBS_* "
    "SGE_* LSB_* LSF_* FLUX_* _CONDOR_* OMPI_* PMI* HYDRA_* HYDI_* MPI_LOCAL* MUSTER_* PARALLEL* "
    "USER USERNAME LOGNAME UID EUID GROUP HOST HOSTNAME HOSTTYPE MACHTYPE OSTYPE SHLVL PPID TERM "
    "COLORTERM COLUMNS LINES TTY STY JOB_ID NSLOTS NCPUS GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK ";

/* Of those, what would make a task take another node's identity, slots or devices for its own. */
static const char never_sent[] =
    "_ PWD HOSTNAME MUSTER_HOME MUSTER_TOKEN MUSTER_GROUP MUSTER_RANKS MUSTER_FENCE MUSTER_SEAT "
    "MUSTER_CALLS MUSTER_LAUNCH MUSTER_SEARCH "
    "*_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK SLURM_* SLURMD_* OMPI_COMM_* PMI_* "
    "PMIX_* ";

/* These are matched against a name in capitals. */
static const char secret[] = "*TOKEN* *KEY* *SECRET* *PASS* *PWD *_PW *CREDENTIAL* *CREDS* *AUTH "
                             "*AUTH_* *AUTHORIZATION* *COOKIE* *_PAT ";

static bool is_listed(const char *list, const char *name)
{
    bool listed = false;
    for (size_t size; !listed && (size = strcspn(list, " ")); list += size + 1) {
        if (*list != '*' && *list != *name)
            continue;
        char *pattern = alloc_bytes(list, size);
        listed = fnmatch(pattern, name, 0) == 0;
        free(pattern);
    }
    return listed;
}

/* A file or directory that exists, or a plain new name in a directory other than the root. A key
 * in base64 may begin with a slash too, but it names no such directory. */
static bool is_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || S_ISREG(status.st_mode);
    char *parent = file_parent(path);
    const bool plain = !strpbrk(path, " \t\n?&=@;") && parent[strspn(parent, "/")] &&
                       stat(parent, &status) == 0 && S_ISDIR(status.st_mode);
    free(parent);
    return plain;
}

/* An absolute path, or a list of them with colons between. Lists often have stale entries. */
static bool is_plainly_paths(const char *value)
{
    bool found = false;
    while (*(value += strspn(value, ":"))) {
        if (*value != '/')
            return false;
        char *path = alloc_bytes(value, strcspn(value, ":"));
        value += strlen(path);
        found = found || is_path(path);
        free(path);
    }
    return found;
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strstr(at, word)); at++)
        if ((at == text || !is_name_byte(at[-1])) && !is_name_byte(at[strlen(word)]))
            return true;
    return false;
}

/* As $NAME, ${NAME...}, ${#NAME} or ${!NAME}, or as a word in $((...)). */
static bool has_expansion(const char *text, const char *name)
{
    const size_t size = strlen(name);
    bool found = false;
    for (const char *at = text; size && !found && (at = strchr(at, '$'));) {
        at++;
        const char *end = text_begins(at, "((") ? strstr(at, "))") : NULL;
        char *arithmetic = alloc_bytes(at, end ? (size_t)(end - at) : 0);
        if (*at == '{')
            at += 1 + strspn(at + 1, "#!");
        found = (text_begins(at, name) && !is_name_byte(at[size])) || has_word(arithmetic, name);
        free(arithmetic);
    }
    return found;
}

/* Searches the command, the setup and the functions that go. */
static bool code_has(bool (*has)(const char *text, const char *name), const char *name,
                     const Wire__Job *spec, const struct words *variables)
{
    bool found = has(spec->setup, name);
    for (size_t i = 0; !found && i < spec->n_command; i++)
        found = has(spec->command[i], name);
    for (size_t i = 0; !found && i < variables->count; i++)
        found = text_begins(variables->items[i], FUNCTION_PREFIX) && has(variables->items[i], name);
    return found;
}

/* Takes the name of a function's variable, and cuts it down to that of the function. */
static bool is_called(char *name, const Wire__Job *spec, const struct words *variables)
{
    name += strlen(FUNCTION_PREFIX);
    name[strcspn(name, "%(")] = '\0';
    /* Without a command, or with one that begins with the item, the items say what is called. */
    return !spec->n_command || spec->command[0][0] == '{' ||
           code_has(has_word, name, spec, variables);
}

static bool looks_secret(const char *name)
{
    char *capitals = alloc_string(name);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const bool listed = is_listed(secret, capitals);
    free(capitals);
    return listed;
}

static bool consider(const char *variable, const Wire__Job *spec, struct words *variables,
                     struct error *error)
{
    const char *equals = strchr(variable, '=');
    if (!equals || words_contain(variables, variable))
        return true;
    char *name = alloc_bytes(variable, (size_t)(equals - variable));
    bool goes = false, allowed = true;
    if (text_begins(name, FUNCTION_PREFIX)) {
        goes = is_called(name, spec, variables);
    } else if (!is_listed(local, name)) {
        goes =
            is_listed(mirrored, name) || is_listed(harmless, name) || is_plainly_paths(equals + 1);
        if (!goes && code_has(has_expansion, name, spec, variables))
            goes = allowed =
                !looks_secret(name) ||
                fail(error,
                     "the job uses $%s, which looks like a secret, and the pool stores what is "
                     "sent; add --env %s to send it, or unset it here to use each worker's own",
                     name, name);
    }
    if (goes)
        words_add(variables, variable);
    free(name);
    return allowed;
}

bool environment_choose(const Wire__Job *spec, struct words *variables, struct error *error)
{
    /* A function that has been added may use what was passed over. */
    for (size_t before = SIZE_MAX; before != variables->count;) {
        before = variables->count;
        for (char **variable = environ; *variable; variable++)
            if (!consider(*variable, spec, variables, error))
                return false;
    }
    return true;
}

void environment_add_all(struct words *variables)
{
    for (char **variable = environ; *variable; variable++) {
        char *name = alloc_bytes(*variable, strcspn(*variable, "="));
        if (strchr(*variable, '=') && !is_listed(never_sent, name) &&
            !words_contain(variables, *variable))
            words_add(variables, *variable);
        free(name);
    }
}

static char *record_path(void)
{
    const char *own = getenv("PARALLEL_HOME"), *home = getenv("HOME");
    return own && *own ? alloc_format("%s/ignored_vars", own)
                       : alloc_format("%s/.parallel/ignored_vars", home ? home : ".");
}

bool environment_record(struct error *error)
{
    struct buffer names = {0};
    for (char **variable = environ; *variable; variable++)
        buffer_format(&names, "%.*s\n", (int)strcspn(*variable, "="), *variable);
    char *path = record_path(), *directory = file_parent(path);
    const bool written = (file_make_directories(directory, 0777) &&
                          file_create(path, O_TRUNC, 0666, names.data, names.size)) ||
                         fail_errno(error, "cannot write %s", path);
    free(directory);
    free(path);
    buffer_free(&names);
    return written;
}

/* env_parallel records a function under its bare name. */
static bool is_recorded(const char *lines, const char *variable)
{
    const char *bare = variable + (text_begins(variable, "BASH_FUNC_") ? strlen("BASH_FUNC_") : 0);
    char *full_line = alloc_format("\n%.*s\n", (int)strcspn(variable, "="), variable);
    char *bare_line = alloc_format("\n%.*s\n", (int)strcspn(bare, "=%("), bare);
    const bool found = strstr(lines, full_line) || strstr(lines, bare_line);
    free(full_line);
    free(bare_line);
    return found;
}

bool environment_add_unrecorded(struct words *variables, struct error *error)
{
    enum { RECORD_MAX_BYTES = 16 << 20 };
    char *path = record_path();
    struct buffer lines = {0};
    struct words all = {0};
    buffer_add_byte(&lines, '\n');
    const bool is_read =
        file_read_all(path, RECORD_MAX_BYTES, &lines) ||
        fail_errno(error, "--env _ needs an earlier --record-env: cannot read %s", path);
    buffer_add_byte(&lines, '\n');
    environment_add_all(&all);
    for (size_t i = 0; is_read && i < all.count; i++)
        if (!is_recorded(lines.data, all.items[i]) && !words_contain(variables, all.items[i]))
            words_add(variables, all.items[i]);
    words_free(&all);
    buffer_free(&lines);
    free(path);
    return is_read;
}

void environment_list_unset(struct words *names)
{
    const char *list = mirrored;
    for (size_t size; (size = strcspn(list, " ")); list += size + 1) {
        char *name = alloc_bytes(list, size);
        if (!getenv(name))
            words_add(names, name);
        free(name);
    }
}
