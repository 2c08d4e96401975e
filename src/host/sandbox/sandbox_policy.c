#include "host/sandbox/sandbox_policy.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "host/home.h"
#include "host/kernel/descriptor.h"
#include "host/machine.h"
#include "host/sandbox/sandbox.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_ONLY_SUFFIX ":ro"

static const char *const system_patterns[] = {"/usr", "/bin", "/sbin",      "/lib*",     "/etc",
                                              "/opt", "/sys", "/nix/store", "/gnu/store"};

static const char *const gpu_patterns[] = {"/dev/nvidia*", "/dev/kfd", "/dev/dri/renderD*"};

/* These say where software is, and how to speak to the user. Any other may be a secret. */
static const char *const kept_variables[] = {"PATH=*",
                                             "LD_LIBRARY_PATH=*",
                                             "LIBRARY_PATH=*",
                                             "CPATH=*",
                                             "C_INCLUDE_PATH=*",
                                             "LANG=*",
                                             "LANGUAGE=*",
                                             "LC_[ACMNT]*",
                                             "TZ=*",
                                             "USER=*",
                                             "LOGNAME=*",
                                             "GPU_DEVICE_ORDINAL=*",
                                             "ZE_AFFINITY_MASK=*",
                                             "CUDA_VISIBLE_DEVICES=*",
                                             "CUDA_DEVICE_ORDER=*",
                                             "HIP_VISIBLE_DEVICES=*",
                                             "ROCR_VISIBLE_DEVICES=*"};

static bool is_within(const char *path, const char *directory)
{
    const size_t size = strlen(directory);
    return text_begins(path, directory) && (path[size] == '/' || path[size] == '\0');
}

/* The home need not exist yet, but then nothing is in it. The caller frees it. */
static char *find_muster_home(void)
{
    char *home = home_directory();
    char *real = home ? realpath(home, NULL) : NULL;
    free(home);
    return real;
}

/* NULL if it may be shared. */
static const char *why_unshareable(const char *path, const char *muster_home)
{
    if (strcmp(path, "/") == 0 || strcmp(path, SANDBOX_TMP) == 0)
        return "a sandbox has its own, so share a directory in it";
    if (is_within(path, "/proc") || is_within(path, "/dev") || is_within(path, SANDBOX_OWN))
        return "a sandbox has its own";
    return muster_home && is_within(path, muster_home) ? "Muster keeps its keys and files there"
                                                       : NULL;
}

/* The directory of DIR or DIR:ro, which the caller frees. */
static char *split_share(const char *share, bool *read_only)
{
    const size_t size = strlen(share), suffix = strlen(READ_ONLY_SUFFIX);
    *read_only = size > suffix && strcmp(share + size - suffix, READ_ONLY_SUFFIX) == 0;
    return alloc_bytes(share, size - (*read_only ? suffix : 0));
}

static bool check_share(char **share, const char *muster_home, struct error *error)
{
    bool read_only;
    char *typed = split_share(*share, &read_only);
    char *real = realpath(typed, NULL);
    struct stat status;
    const char *why = !real || stat(real, &status) != 0 ? strerror(errno)
                      : !S_ISDIR(status.st_mode)        ? "it is not a directory"
                                                        : why_unshareable(real, muster_home);
    if (why) {
        error_format(error, "cannot --share %s: %s", typed, why);
    } else if (typed[0] != '/' || strstr(typed, "/.")) {
        free(*share);
        *share = alloc_format("%s%s", real, read_only ? READ_ONLY_SUFFIX : "");
    }
    free(real);
    free(typed);
    return !why;
}

/* One list may serve several machines, so a missing path is no error. */
static void check_hidden(char **path)
{
    char *real = realpath(*path, NULL);
    if (!real) {
        console_say("--hide %s hides nothing: %s", *path, strerror(errno));
        return;
    }
    free(*path);
    *path = real;
}

bool sandbox_options_check(struct sandbox_options *options, struct error *error)
{
    if (options->always && options->never)
        return fail(error, "--sandbox cannot go with --no-sandbox");
    if (MAX(options->shares.count, options->hidden.count) > SANDBOX_POLICY_MAX_PATHS)
        return fail(error, "--share and --hide each take at most %d paths",
                    SANDBOX_POLICY_MAX_PATHS);
    for (size_t i = 0; i < options->hidden.count; i++)
        check_hidden(&options->hidden.items[i]);
    char *muster_home = find_muster_home();
    bool sound = true;
    for (size_t i = 0; sound && i < options->shares.count; i++)
        sound = check_share(&options->shares.items[i], muster_home, error);
    free(muster_home);
    return sound;
}

void sandbox_policy_add_mount(struct deque *mounts, Wire__Mount__Kind kind, const char *path,
                              const char *source)
{
    Wire__Mount mount = WIRE__MOUNT__INIT;
    mount.kind = kind;
    mount.path = proto_borrow(path);
    mount.source = proto_borrow(source ? source : "");
    deque_push_back(mounts, proto_copy(&mount));
}

/* The innermost that has the path, or NULL. */
static Wire__Mount *find_mount(const struct sandbox_policy *policy, const char *path)
{
    Wire__Mount *found = NULL;
    for (size_t i = 0; i < policy->mounts.count; i++) {
        Wire__Mount *mount = deque_at(&policy->mounts, i);
        if (is_within(path, mount->path) && (!found || strlen(mount->path) > strlen(found->path)))
            found = mount;
    }
    return found;
}

bool sandbox_policy_shows(const struct sandbox_policy *policy, const char *path)
{
    const Wire__Mount *mount = find_mount(policy, path);
    return mount && !mount->source[0] &&
           (mount->kind == WIRE__MOUNT__KIND__READ || mount->kind == WIRE__MOUNT__KIND__WRITE);
}

bool sandbox_policy_can_share(const struct sandbox_policy *policy, const char *path)
{
    return !why_unshareable(path, policy->muster_home);
}

/* It replaces a mount at the same path. */
static void put(struct sandbox_policy *policy, Wire__Mount__Kind kind, const char *path)
{
    Wire__Mount *same = find_mount(policy, path);
    if (same && strcmp(same->path, path) == 0) {
        deque_remove(&policy->mounts, same);
        proto_free(same);
    }
    sandbox_policy_add_mount(&policy->mounts, kind, path, NULL);
}

static void list_matches(const char *const *patterns, size_t count, glob_t *matches)
{
    *matches = (glob_t){0};
    for (size_t i = 0; i < count; i++)
        glob(patterns[i], i ? GLOB_APPEND : 0, NULL, matches);
}

void sandbox_policy_add_gpus(struct deque *mounts)
{
    glob_t devices;
    list_matches(gpu_patterns, COUNT_OF(gpu_patterns), &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        sandbox_policy_add_mount(mounts, WIRE__MOUNT__KIND__DEVICE, devices.gl_pathv[i], NULL);
    globfree(&devices);
}

/* A name that is a link stays one, so that there is a single path to hide things at. */
static void show(struct sandbox_policy *policy, Wire__Mount__Kind kind, const char *name)
{
    char *real = realpath(name, NULL);
    if (real && (kind == WIRE__MOUNT__KIND__WRITE || !sandbox_policy_shows(policy, real) ||
                 find_mount(policy, real)->kind != kind))
        put(policy, kind, real);
    free(real);
}

static void link_name(struct sandbox_policy *policy, const char *typed)
{
    char *name = alloc_string(typed), *real = realpath(typed, NULL);
    for (size_t size = strlen(name); size > 1 && name[size - 1] == '/';)
        name[--size] = '\0';
    if (real && !strstr(name, "//") && !find_mount(policy, name))
        sandbox_policy_add_mount(&policy->mounts, WIRE__MOUNT__KIND__LINK, name, real);
    free(real);
    free(name);
}

static void show_system_and_shares(struct sandbox_policy *policy, const struct words *shares)
{
    glob_t system;
    list_matches(system_patterns, COUNT_OF(system_patterns), &system);
    struct words names = {0};
    for (size_t i = 0; i < system.gl_pathc; i++) {
        show(policy, WIRE__MOUNT__KIND__READ, system.gl_pathv[i]);
        words_add(&names, system.gl_pathv[i]);
    }
    globfree(&system);
    if (policy->network)
        show(policy, WIRE__MOUNT__KIND__READ, "/etc/resolv.conf"); /* often a link into /run */
    for (size_t i = 0; i < shares->count; i++) {
        bool read_only;
        words_adopt(&names, split_share(shares->items[i], &read_only));
        char *real = realpath(names.items[names.count - 1], NULL);
        if (real)
            put(policy, read_only ? WIRE__MOUNT__KIND__READ : WIRE__MOUNT__KIND__WRITE, real);
        free(real);
    }
    for (size_t i = 0; i < names.count; i++)
        link_name(policy, names.items[i]);
    words_free(&names);
}

/* Unless it is forced, what was shared by its own name stays. */
static void hide(struct sandbox_policy *policy, const char *path, bool forced)
{
    char *real = path ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real && stat(real, &status) == 0 && sandbox_policy_shows(policy, real) &&
        (forced || strcmp(find_mount(policy, real)->path, real) != 0))
        put(policy,
            S_ISDIR(status.st_mode) ? WIRE__MOUNT__KIND__HIDDEN_DIRECTORY
                                    : WIRE__MOUNT__KIND__HIDDEN_FILE,
            real);
    free(real);
}

/* A part of a home may be a link to a larger disk. */
static void hide_with_parts(struct sandbox_policy *policy, const char *path)
{
    hide(policy, path, true);
    DIR *directory = path ? opendir(path) : NULL;
    for (const struct dirent *item; directory && (item = readdir(directory));) {
        char *part = alloc_format("%s/%s", path, item->d_name);
        if (item->d_name[0] != '.')
            hide(policy, part, true);
        free(part);
    }
    if (directory)
        closedir(directory);
}

/* What the account may read and others may not, as root may /etc/shadow. */
static void hide_private_settings(struct sandbox_policy *policy)
{
    FTS *walk = fts_open((char *[]){"/etc", NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const bool is_directory = entry->fts_info == FTS_D;
        if ((!is_directory && entry->fts_info != FTS_F) ||
            (entry->fts_statp->st_mode & (is_directory ? S_IXOTH : S_IROTH)))
            continue;
        if (access(entry->fts_path, is_directory ? X_OK : R_OK) == 0)
            hide(policy, entry->fts_path, false);
        fts_set(walk, entry, FTS_SKIP);
    }
    if (walk)
        fts_close(walk);
}

static void hide_homes(struct sandbox_policy *policy, const char *spool)
{
    const char *home = getenv("HOME");
    char *usual = home ? alloc_format("%s" HOME_USUAL_PLACE, home) : NULL;
    char *area = file_parent(policy->node_socket);
    hide(policy, home, false);
    hide_with_parts(policy, policy->muster_home);
    hide_with_parts(policy, usual);
    hide_with_parts(policy, area);
    hide(policy, spool, true);
    free(area);
    free(usual);
}

/* They may lie in a home, as those of a conda environment do. */
static int show_own_library(struct dl_phdr_info *library, size_t size, void *policy)
{
    (void)size;
    const char *name = library->dlpi_name;
    char *real = name[0] == '/' ? realpath(name, NULL) : NULL;
    if (real && !sandbox_policy_shows(policy, real))
        sandbox_policy_add_mount(&((struct sandbox_policy *)policy)->mounts,
                                 WIRE__MOUNT__KIND__READ, name, real);
    free(real);
    return 0;
}

static void show_muster(struct sandbox_policy *policy)
{
    dl_iterate_phdr(show_own_library, policy);
    char *program = realpath(OWN_PROGRAM, NULL);
    if (program) {
        show(policy, WIRE__MOUNT__KIND__READ, program);
        sandbox_policy_add_mount(&policy->mounts, WIRE__MOUNT__KIND__LINK, SANDBOX_BIN "/muster",
                                 program);
    }
    free(program);
    sandbox_policy_add_mount(&policy->mounts, WIRE__MOUNT__KIND__READ, SANDBOX_NODE_SOCKET,
                             policy->node_socket);
}

/* By renaming a directory above a mount, a task would change what the next sandbox finds at that
 * path. A mount point cannot be renamed, so each directory on the way becomes one. */
static void pin_ancestors(struct sandbox_policy *policy)
{
    for (size_t i = 0; i < policy->mounts.count; i++) {
        char *parent = file_parent(((Wire__Mount *)deque_at(&policy->mounts, i))->path);
        const Wire__Mount *above = find_mount(policy, parent);
        if (above && above->kind == WIRE__MOUNT__KIND__WRITE && strcmp(above->path, parent) != 0)
            sandbox_policy_add_mount(&policy->mounts, WIRE__MOUNT__KIND__WRITE, parent, NULL);
        free(parent);
    }
}

static void choose_variables(struct words *variables)
{
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(kept_variables); i++)
            if (fnmatch(kept_variables[i], *variable, 0) == 0)
                words_add(variables, *variable);
    words_add(variables, "HOME=" SANDBOX_HOME);
    words_add(variables, "TMPDIR=" SANDBOX_TMP);
    words_add(variables, SANDBOX_POLICY_SOCKET_VARIABLE "=" SANDBOX_NODE_SOCKET);
}

struct sandbox_policy *sandbox_policy_new(const struct sandbox_options *options, const char *spool,
                                          const char *node_socket)
{
    char *real_socket = realpath(node_socket, NULL);
    struct sandbox_policy *policy = alloc_zeroed(1, sizeof *policy);
    *policy = (struct sandbox_policy){.always = options->always,
                                      .never = options->never,
                                      .network = options->network,
                                      .bubblewrap = machine_find_program("bwrap"),
                                      .node_socket =
                                          real_socket ? real_socket : alloc_string(node_socket),
                                      .muster_home = find_muster_home()};
    show_system_and_shares(policy, &options->shares);
    hide_private_settings(policy);
    hide_homes(policy, spool);
    for (size_t i = 0; i < options->hidden.count; i++)
        hide(policy, options->hidden.items[i], true);
    show_muster(policy);
    pin_ancestors(policy);
    choose_variables(&policy->variables);
    return policy;
}

void sandbox_policy_free(struct sandbox_policy *policy)
{
    if (!policy)
        return;
    free(policy->bubblewrap);
    free(policy->node_socket);
    free(policy->muster_home);
    deque_free(&policy->mounts, proto_free);
    words_free(&policy->variables);
    free(policy);
}

void sandbox_policy_encode(const struct sandbox_policy *policy, Wire__Sandbox__Use use,
                           const struct deque *mounts, struct buffer *encoding)
{
    Wire__Sandbox spec = WIRE__SANDBOX__INIT;
    spec.use = use;
    spec.bubblewrap = policy->bubblewrap ? policy->bubblewrap : "/usr/bin/bwrap";
    spec.network = policy->network;
    spec.variables = policy->variables.items;
    spec.n_variables = policy->variables.count;
    spec.mounts = alloc_zeroed(policy->mounts.count + mounts->count, sizeof(Wire__Mount *));
    for (size_t i = 0; i < policy->mounts.count; i++) {
        Wire__Mount *mount = deque_at(&policy->mounts, i);
        /* What has been removed from the read-only system has no place to be hidden at. */
        if ((mount->kind != WIRE__MOUNT__KIND__HIDDEN_FILE && !is_within(mount->path, "/etc")) ||
            access(mount->path, F_OK) == 0)
            spec.mounts[spec.n_mounts++] = mount;
    }
    for (size_t i = 0; i < mounts->count; i++)
        spec.mounts[spec.n_mounts++] = deque_at(mounts, i);
    proto_pack(&spec, encoding);
    free(spec.mounts);
}

bool sandbox_policy_try(const struct sandbox_policy *policy, const char *spool, struct error *error)
{
    if (!policy->bubblewrap)
        return fail(error, "bubblewrap is not installed");
    struct buffer encoding = {0};
    sandbox_policy_encode(policy, WIRE__SANDBOX__USE__ONCE, &(struct deque){0}, &encoding);
    const bool made =
        sandbox_try((ProtobufCBinaryData){encoding.size, (uint8_t *)encoding.data}, spool, error);
    buffer_free(&encoding);
    return made;
}
