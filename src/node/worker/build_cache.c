#include "node/worker/build_cache.h"

#include "base/file.h"
#include "base/text.h"
#include "host/home.h"
#include "host/machine.h"
#include "input/template/quote.h"
#include "job/toolchain.h"
#include "node/worker/build_inputs.h"
#include "node/worker/embedded_runtime.h"
#include "store/blob.h"
#include "store/name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { LAYOUT_VERSION = 3, BLAME_MAX_BYTES = 700 };

struct forge *forge_new(const Wire__Program *program)
{
    struct forge *forge = alloc_zeroed(1, sizeof *forge);
    *forge = (struct forge){.program = program, .lock = -1, .bin_lock = -1, .bin_fd = -1};
    return forge;
}

static bool check(const Wire__Program *program, struct error *error)
{
    bool sound = (unsigned)program->kind <= WIRE__PROGRAM__KIND__LLVM_IR && program->n_files &&
                 program->n_origins == program->n_files && program->name[0] &&
                 !strchr(program->name, '/') && name_check(program->name, error);
    struct blob blob;
    for (size_t i = 0; sound && i < program->n_files; i++)
        sound = blob_from_wire(&blob, program->files[i]->blob) &&
                name_check(program->files[i]->name, error);
    return sound || fail(error, "the job's --source is malformed");
}

/* All but the output's name, which depends on these words. */
static bool choose_command(struct forge *forge, struct error *error)
{
    const Wire__Program *program = forge->program;
    struct words *command = &forge->command;
    if (program->kind == WIRE__PROGRAM__KIND__EXECUTABLE)
        return true;
    if (!toolchain_find(program->kind, command))
        return fail(error, "cannot compile %s: this node has no compiler for it", program->typed);
    words_add(command, "-O2");
    words_adopt(command, alloc_format("./%s", basename(program->files[0]->name)));
    for (size_t i = 0; i < program->n_flags; i++)
        words_add(command, program->flags[i]);
    words_add(command, "-lm");
    words_add(command, "-pthread");
    return true;
}

static struct blob_name key_of(const struct forge *forge)
{
    const Wire__Program *program = forge->program;
    struct utsname system;
    uname(&system);
    struct buffer text = {0};
    buffer_format(&text, "%d %s %s%c", LAYOUT_VERSION, system.machine, program->name, '\0');
    for (size_t i = 0; i < program->n_files; i++) {
        buffer_add(&text, program->files[i]->name, strlen(program->files[i]->name) + 1);
        buffer_add(&text, program->files[i]->blob->hash.data, STORE_HASH_BYTES);
    }
    for (size_t i = 0; i < forge->command.count; i++)
        buffer_add(&text, forge->command.items[i], strlen(forge->command.items[i]) + 1);
    if (program->offers)
        kit_add_text(&text);
    build_inputs_describe(&forge->command, &text);
    const struct blob key = blob_of_bytes(text.data, text.size);
    buffer_free(&text);
    return blob_name(&key);
}

static char *open_cache(const char *home)
{
    char *host = machine_name();
    char *path = alloc_format("%s/programs/%s", home, host);
    const bool usable = file_make_directories(path, 0700) && access(path, W_OK) == 0;
    char *cache = usable ? realpath(path, NULL) : NULL;
    free(path);
    free(host);
    return cache;
}

static bool locate(struct forge *forge, const char *spare, struct error *error)
{
    char *home = home_directory();
    char *cache = home ? open_cache(home) : NULL;
    free(home);
    if (!cache && !(cache = open_cache(spare)))
        return fail_errno(error, "cannot make a cache of programs in %s", spare);
    forge->entry = alloc_format("%s/%s", cache, key_of(forge).text);
    forge->build = alloc_format("%s/build", forge->entry);
    forge->digest = alloc_format("%s/sha256", forge->entry);
    char *code = alloc_format("%s/code/%s", forge->build, forge->program->files[0]->name);
    forge->build_directory = file_parent(code);
    if (forge->command.count) {
        if (forge->program->offers)
            kit_add_words(forge->build, &forge->command);
        build_inputs_add_words(forge->build, forge->program->kind != WIRE__PROGRAM__KIND__LLVM_IR,
                               &forge->command);
        words_add(&forge->command, "-o");
        words_adopt(&forge->command, alloc_format("%s/program", forge->build));
    }
    free(code);
    free(cache);
    return true;
}

/* A lock on an entry that was removed meanwhile guards nothing. */
static bool take_lock(int fd, int kind)
{
    struct stat status;
    return (flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(fd, &status) == 0 &&
           status.st_nlink > 0;
}

static int compare_use(const void *one, const void *other)
{
    struct stat first = {0}, second = {0};
    stat(*(char *const *)one, &first);
    stat(*(char *const *)other, &second);
    return (first.st_mtime < second.st_mtime) - (first.st_mtime > second.st_mtime);
}

static void list_hashed(const char *path, struct words *entries)
{
    struct blob key;
    DIR *directory = opendir(path);
    for (const struct dirent *item; directory && (item = readdir(directory));)
        if (blob_parse_name(&key, item->d_name))
            words_adopt(entries, alloc_format("%s/%s", path, item->d_name));
    if (directory)
        closedir(directory);
}

/* Returns whether none of the entry's builds is in use. */
static bool remove_builds(const char *entry)
{
    struct words builds = {0};
    list_hashed(entry, &builds);
    bool removed = true;
    for (size_t i = 0; i < builds.count; i++)
        removed = file_remove_unless_locked(builds.items[i]) && removed;
    words_free(&builds);
    return removed;
}

/* The users of an earlier build hold no lock of its entry any more; see condemn(). */
static void remove_entry(const char *entry)
{
    int lock = file_open_lock(entry);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && remove_builds(entry))
        file_remove_tree(entry);
    file_close(&lock);
}

static void prune(const struct forge *forge)
{
    char *cache = file_parent(forge->entry);
    struct words entries = {0};
    list_hashed(cache, &entries);
    remove_builds(forge->entry);
    if (entries.count > FORGE_MAX_ENTRIES)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_use);
    for (size_t i = FORGE_MAX_ENTRIES; i < entries.count; i++)
        remove_entry(entries.items[i]);
    words_free(&entries);
    free(cache);
}

/* The key was made from the hash, so other bytes must never be built under it. */
static bool copy_checked(const char *from, const char *to, const struct blob *expected,
                         struct error *error)
{
    char *parent = file_parent(to);
    const int in = open(from, O_RDONLY | O_CLOEXEC);
    const int out = in >= 0 && file_make_directories(parent, 0700)
                        ? open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700)
                        : -1;
    struct blob found = {0};
    const bool copied = (out >= 0 && blob_of_copy(in, out, expected->size, &found)) ||
                        fail_errno(error, "cannot copy %s to the cache of programs", from);
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    free(parent);
    return copied &&
           (blob_equal(&found, expected) || fail(error, "%s has changed during the run", from));
}

static bool lay_out(const struct forge *forge, struct store *store, struct error *error)
{
    const Wire__Program *program = forge->program;
    file_remove_tree(forge->build);
    bool copied = !program->offers || kit_write(forge->build, error);
    for (size_t i = 0; copied && i < program->n_files; i++) {
        struct blob blob;
        blob_from_wire(&blob, program->files[i]->blob);
        char *from = store ? store_path(store, &blob) : alloc_string(program->origins[i]);
        char *to = forge->command.count
                       ? alloc_format("%s/code/%s", forge->build, program->files[i]->name)
                       : alloc_format("%s/program", forge->build);
        copied = from ? copy_checked(from, to, &blob, error)
                      : fail(error, "%s is missing from the store", program->typed);
        free(from);
        free(to);
    }
    return copied;
}

static bool hash_program(const char *path, struct blob *blob)
{
    int fd = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    const bool read = fd >= 0 && blob_of_file(fd, blob);
    file_close(&fd);
    return read;
}

/* Returns the directory of the last build if that is sound and current, or NULL. */
static char *find_build(const struct forge *forge)
{
    struct buffer hash = {0};
    const bool named = file_read_all(forge->digest, sizeof(struct blob_name), &hash);
    char *path =
        alloc_format("%s/%s/bin/%s", forge->entry, buffer_text(&hash), forge->program->name);
    struct blob found;
    const bool sound = named && build_inputs_are_unchanged(forge->entry) &&
                       hash_program(path, &found) &&
                       strcmp(buffer_text(&hash), blob_name(&found).text) == 0;
    buffer_free(&hash);
    free(path);
    return sound ? alloc_format("%s/%s", forge->entry, blob_name(&found).text) : NULL;
}

/* Those that use a damaged program would hold off its rebuilding for as long as their jobs last, so
 * the lock is replaced, by the one process that manages to remove the digest. */
static void condemn(const struct forge *forge)
{
    char *lock = alloc_format("%s/lock", forge->entry);
    if (unlink(forge->digest) == 0)
        unlink(lock);
    free(lock);
}

/* The path goes into commands at any depth of quoting, and into PATH. */
static bool find_bin(struct forge *forge)
{
    char *build = find_build(forge);
    if (!build)
        return false;
    char *bin = alloc_format("%s/bin", build);
    file_close(&forge->bin_lock);
    forge->bin_lock = file_open_lock(build);
    const bool built = forge->bin_lock >= 0 && take_lock(forge->bin_lock, LOCK_SH);
    free(build);
    if (built && quote_is_plain(bin) && !strchr(bin, ':'))
        forge->bin = alloc_string(bin);
    else if (built && (forge->bin_fd = open(bin, O_PATH | O_CLOEXEC)) >= 0)
        forge->bin = alloc_format("/proc/%d/fd/%d", getpid(), forge->bin_fd);
    if (built)
        utimensat(AT_FDCWD, forge->entry, NULL, 0);
    free(bin);
    return forge->bin;
}

enum forge_state forge_claim(struct forge *forge, struct store *store, const char *spare,
                             struct error *error)
{
    if (!forge->entry && !(check(forge->program, error) && choose_command(forge, error) &&
                           locate(forge, spare, error)))
        return FORGE_FAILED;
    if (!file_make_directories(forge->entry, 0700) ||
        (forge->lock = file_open_lock(forge->entry)) < 0) {
        error_format_errno(error, "cannot make %s", forge->entry);
        return errno == ENOENT ? FORGE_BUSY : FORGE_FAILED;
    }
    if (take_lock(forge->lock, LOCK_SH)) {
        if (find_bin(forge))
            return FORGE_READY;
        condemn(forge);
    }
    const bool mine = take_lock(forge->lock, LOCK_EX);
    if (!mine) {
        close(forge->lock);
        forge->lock = -1;
        return FORGE_BUSY;
    }
    if (find_bin(forge)) {
        flock(forge->lock, LOCK_SH);
        return FORGE_READY;
    }
    forge->building = true;
    prune(forge);
    if (!lay_out(forge, store, error))
        return FORGE_FAILED;
    if (forge->command.count)
        return FORGE_COMPILE;
    return forge_publish(forge, error) ? FORGE_READY : FORGE_FAILED;
}

bool forge_publish(struct forge *forge, struct error *error)
{
    char *draft = alloc_format("%s/program", forge->build);
    struct blob blob = {0};
    const bool hashed = hash_program(draft, &blob);
    char *path =
        alloc_format("%s/%s/bin/%s", forge->entry, blob_name(&blob).text, forge->program->name);
    char *bin = file_parent(path);
    const bool published =
        (hashed && file_make_directories(bin, 0700) && rename(draft, path) == 0 &&
         build_inputs_record(forge->build, forge->entry) &&
         file_create(forge->digest, O_TRUNC, 0600, blob_name(&blob).text, 2 * sizeof blob.hash) &&
         find_bin(forge)) ||
        fail_errno(error, "cannot make an executable of %s in %s", forge->program->typed,
                   forge->entry);
    if (published) {
        file_remove_tree(forge->build);
        flock(forge->lock, LOCK_SH);
        forge->building = false;
    }
    free(bin);
    free(path);
    free(draft);
    return published;
}

static bool tells_error(const char *line)
{
    return line[0] != ' ' && (strstr(line, "error: ") || strstr(line, "undefined reference") ||
                              strstr(line, "cannot find") || strstr(line, "Error: "));
}

void forge_blame(const struct forge *forge, char *output, struct error *error)
{
    struct buffer text = {0};
    const char *first = *output ? output : "the compiler failed silently";
    size_t omitted = 0;
    for (const char *line; (line = strsep(&output, "\n"));) {
        if (!tells_error(line))
            continue;
        if (text.size && (omitted || text.size + strlen(line) > BLAME_MAX_BYTES)) {
            omitted++;
            continue;
        }
        buffer_add_text(&text, text.size ? " | " : "");
        text_add_printable(&text, line + (text_begins(line, "./") ? 2 : 0), BLAME_MAX_BYTES);
    }
    if (!text.size)
        text_add_printable(&text, first, BLAME_MAX_BYTES);
    if (omitted)
        buffer_format(&text, " | and %zu more", omitted);
    error_format(error, "cannot compile %s: %s", forge->program->typed, text.data);
    buffer_free(&text);
}

void forge_free(void *pointer)
{
    struct forge *forge = pointer;
    file_close(&forge->bin_lock);
    if (forge->building)
        file_remove_tree(remove_builds(forge->entry) ? forge->entry : forge->build);
    if (forge->lock >= 0)
        close(forge->lock);
    if (forge->bin_fd >= 0)
        close(forge->bin_fd);
    words_free(&forge->command);
    free(forge->entry);
    free(forge->digest);
    free(forge->build);
    free(forge->build_directory);
    free(forge->bin);
    free(forge);
}
