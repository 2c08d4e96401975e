#include "node/worker/build_cache.h"

#include "base/file.h"
#include "base/text.h"
#include "host/home.h"
#include "host/kernel/descriptor.h"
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

struct build_cache *build_cache_new(const Wire__Program *program, const char *owner)
{
    struct build_cache *cache = alloc_zeroed(1, sizeof *cache);
    *cache = (struct build_cache){
        .program = program, .owner = owner, .lock = -1, .bin_lock = -1, .bin_fd = -1};
    return cache;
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
static bool choose_command(struct build_cache *cache, struct error *error)
{
    const Wire__Program *program = cache->program;
    struct words *command = &cache->command;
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

static struct blob_name key_of(const struct build_cache *cache)
{
    const Wire__Program *program = cache->program;
    struct utsname system;
    uname(&system);
    struct buffer text = {0};
    if (cache->owner)
        buffer_format(&text, "confined %s%c", cache->owner, '\0');
    buffer_format(&text, "%d %s %s%c", LAYOUT_VERSION, system.machine, program->name, '\0');
    for (size_t i = 0; i < program->n_files; i++) {
        buffer_add(&text, program->files[i]->name, strlen(program->files[i]->name) + 1);
        buffer_add(&text, program->files[i]->blob->hash.data, STORE_HASH_BYTES);
    }
    for (size_t i = 0; i < cache->command.count; i++)
        buffer_add(&text, cache->command.items[i], strlen(cache->command.items[i]) + 1);
    if (program->offers)
        embedded_runtime_add_text(&text);
    build_inputs_describe(&cache->command, &text);
    const struct blob key = blob_of_bytes(text.data, text.size);
    buffer_free(&text);
    return blob_name(&key);
}

static char *open_cache(const char *home)
{
    char *host = machine_name();
    char *path = alloc_format("%s/programs/%s", home, host);
    const bool usable = file_make_directories(path, 0700) && access(path, W_OK) == 0;
    char *programs_dir = usable ? realpath(path, NULL) : NULL;
    free(path);
    free(host);
    return programs_dir;
}

static bool locate(struct build_cache *cache, const char *spare, struct error *error)
{
    char *home = home_directory();
    char *programs_dir = home ? open_cache(home) : NULL;
    free(home);
    if (!programs_dir && !(programs_dir = open_cache(spare)))
        return fail_errno(error, "cannot make a cache of programs in %s", spare);
    cache->entry = alloc_format("%s/%s", programs_dir, key_of(cache).text);
    cache->build = alloc_format("%s/build", cache->entry);
    cache->digest = alloc_format("%s/sha256", cache->entry);
    char *code = alloc_format("%s/code/%s", cache->build, cache->program->files[0]->name);
    cache->build_directory = file_parent(code);
    if (cache->command.count) {
        if (cache->program->offers)
            embedded_runtime_add_words(cache->build, &cache->command);
        build_inputs_add_words(cache->build, cache->program->kind != WIRE__PROGRAM__KIND__LLVM_IR,
                               &cache->command);
        words_add(&cache->command, "-o");
        words_adopt(&cache->command, alloc_format("%s/program", cache->build));
    }
    free(code);
    free(programs_dir);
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

static void prune(const struct build_cache *cache)
{
    char *programs_dir = file_parent(cache->entry);
    struct words entries = {0};
    list_hashed(programs_dir, &entries);
    remove_builds(cache->entry);
    if (entries.count > BUILD_CACHE_MAX_ENTRIES)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_use);
    for (size_t i = BUILD_CACHE_MAX_ENTRIES; i < entries.count; i++)
        remove_entry(entries.items[i]);
    words_free(&entries);
    free(programs_dir);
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

static bool lay_out(const struct build_cache *cache, struct store *store, struct error *error)
{
    const Wire__Program *program = cache->program;
    file_remove_tree(cache->build);
    bool copied = !program->offers || embedded_runtime_write(cache->build, error);
    for (size_t i = 0; copied && i < program->n_files; i++) {
        struct blob blob;
        blob_from_wire(&blob, program->files[i]->blob);
        char *from = store ? store_path(store, &blob) : alloc_string(program->origins[i]);
        char *to = cache->command.count
                       ? alloc_format("%s/code/%s", cache->build, program->files[i]->name)
                       : alloc_format("%s/program", cache->build);
        copied = from ? copy_checked(from, to, &blob, error)
                      : fail(error, "%s is missing from the store", program->typed);
        free(from);
        free(to);
    }
    return copied;
}

static bool hash_program(const char *path, struct blob *blob)
{
    return access(path, X_OK) == 0 && blob_of_path(path, blob);
}

/* Returns the directory of the last build if that is sound and current, or NULL. */
static char *find_build(const struct build_cache *cache)
{
    struct buffer hash = {0};
    const bool named = file_read_all(cache->digest, sizeof(struct blob_name), &hash);
    char *path =
        alloc_format("%s/%s/bin/%s", cache->entry, buffer_text(&hash), cache->program->name);
    struct blob found;
    const bool sound = named && build_inputs_are_unchanged(cache->entry) &&
                       hash_program(path, &found) &&
                       strcmp(buffer_text(&hash), blob_name(&found).text) == 0;
    buffer_free(&hash);
    free(path);
    return sound ? alloc_format("%s/%s", cache->entry, blob_name(&found).text) : NULL;
}

/* Those that use a damaged program would hold off its rebuilding for as long as their jobs last, so
 * the lock is replaced, by the one process that manages to remove the digest. */
static void invalidate(const struct build_cache *cache)
{
    char *lock = alloc_format("%s/lock", cache->entry);
    if (unlink(cache->digest) == 0)
        unlink(lock);
    free(lock);
}

/* The path goes into commands at any depth of quoting, and into PATH. */
static bool find_bin(struct build_cache *cache)
{
    char *build = find_build(cache);
    if (!build)
        return false;
    char *bin = alloc_format("%s/bin", build);
    file_close(&cache->bin_lock);
    cache->bin_lock = file_open_lock(build);
    const bool built = cache->bin_lock >= 0 && take_lock(cache->bin_lock, LOCK_SH);
    free(build);
    if (built && quote_is_plain(bin) && !strchr(bin, ':'))
        cache->bin = alloc_string(bin);
    else if (built && (cache->bin_fd = descriptor_of_place(AT_FDCWD, bin, 0)) >= 0)
        cache->bin = alloc_string(descriptor_shared_path(cache->bin_fd).text);
    if (built)
        utimensat(AT_FDCWD, cache->entry, NULL, 0);
    free(bin);
    return cache->bin;
}

enum build_cache_state build_cache_claim(struct build_cache *cache, struct store *store,
                                         const char *spare, struct error *error)
{
    if (!cache->entry && !(check(cache->program, error) && choose_command(cache, error) &&
                           locate(cache, spare, error)))
        return BUILD_CACHE_FAILED;
    if (!file_make_directories(cache->entry, 0700) ||
        (cache->lock = file_open_lock(cache->entry)) < 0) {
        error_format_errno(error, "cannot make %s", cache->entry);
        return errno == ENOENT ? BUILD_CACHE_BUSY : BUILD_CACHE_FAILED;
    }
    if (take_lock(cache->lock, LOCK_SH)) {
        if (find_bin(cache))
            return BUILD_CACHE_READY;
        invalidate(cache);
    }
    const bool mine = take_lock(cache->lock, LOCK_EX);
    if (!mine) {
        close(cache->lock);
        cache->lock = -1;
        return BUILD_CACHE_BUSY;
    }
    if (find_bin(cache)) {
        flock(cache->lock, LOCK_SH);
        return BUILD_CACHE_READY;
    }
    cache->building = true;
    prune(cache);
    if (!lay_out(cache, store, error))
        return BUILD_CACHE_FAILED;
    if (cache->command.count)
        return BUILD_CACHE_COMPILE;
    return build_cache_publish(cache, error) ? BUILD_CACHE_READY : BUILD_CACHE_FAILED;
}

bool build_cache_publish(struct build_cache *cache, struct error *error)
{
    char *made = alloc_format("%s/program", cache->build);
    char *draft = alloc_format("%s/draft", cache->entry);
    struct blob blob = {0};
    struct stat status;
    /* Only out of the compiler's reach can it be told from a link to some other file. */
    const bool hashed = file_remove_tree(draft) && rename(made, draft) == 0 &&
                        lstat(draft, &status) == 0 && (errno = ENOEXEC, S_ISREG(status.st_mode)) &&
                        hash_program(draft, &blob);
    char *path =
        alloc_format("%s/%s/bin/%s", cache->entry, blob_name(&blob).text, cache->program->name);
    char *bin = file_parent(path);
    const bool published =
        (hashed && file_make_directories(bin, 0700) && rename(draft, path) == 0 &&
         build_inputs_record(cache->build, cache->entry) &&
         file_create(cache->digest, O_TRUNC, 0600, blob_name(&blob).text, 2 * sizeof blob.hash) &&
         find_bin(cache)) ||
        fail_errno(error, "cannot make an executable of %s in %s", cache->program->typed,
                   cache->entry);
    if (published) {
        file_remove_tree(cache->build);
        flock(cache->lock, LOCK_SH);
        cache->building = false;
    }
    free(bin);
    free(path);
    free(draft);
    free(made);
    return published;
}

static bool tells_error(const char *line)
{
    return line[0] != ' ' && (strstr(line, "error: ") || strstr(line, "undefined reference") ||
                              strstr(line, "cannot find") || strstr(line, "Error: "));
}

void build_cache_explain(const struct build_cache *cache, char *output, struct error *error)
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
    error_format(error, "cannot compile %s: %s", cache->program->typed, text.data);
    buffer_free(&text);
}

void build_cache_free(void *pointer)
{
    struct build_cache *cache = pointer;
    file_close(&cache->bin_lock);
    if (cache->building)
        file_remove_tree(remove_builds(cache->entry) ? cache->entry : cache->build);
    if (cache->lock >= 0)
        close(cache->lock);
    if (cache->bin_fd >= 0)
        close(cache->bin_fd);
    words_free(&cache->command);
    free(cache->entry);
    free(cache->digest);
    free(cache->build);
    free(cache->build_directory);
    free(cache->bin);
    free(cache);
}
