#include "client/executor/kept_results.h"

#include "base/arena.h"
#include "base/console.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "client/home.h"
#include "client/output/presenter.h"
#include "host/clock.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <ctype.h>
#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { RECIPE_BYTES = 32, WAIT_US = 20000, WAITS_IN_SILENCE = 50, READABLE_NAME_BYTES = 64 };

/* The value follows, and then the checksum of both. Numbers are little-endian. */
struct record_head {
    uint8_t recipe[RECIPE_BYTES];
    uint64_t size;
};

struct kept_result {
    uint8_t recipe[RECIPE_BYTES];
    Wire__Output value; /* by its path and its offset */
};

/* One run's file. */
struct run_file {
    char *path;
    uint64_t read_bytes;
};

struct kept_results {
    char *name;
    char *directory;
    const char *scratch;

    /* The reading thread's own. */
    struct map files;     /* by the hash of their paths */
    struct map by_recipe; /* by its first bytes */
    struct arena results; /* has the values of both those maps and of the next */
    struct arena inputs;  /* has what the last task was given */
    bool is_complete;     /* no earlier run will add any more */

    pthread_mutex_t lock; /* of the next */
    struct map by_seq;    /* for the tasks that were marked */

    /* The writing thread's own. */
    FILE *own;
    XXH3_state_t *checksum;
};

static uint64_t key_of(const uint8_t *recipe)
{
    uint64_t key;
    memcpy(&key, recipe, sizeof key);
    return key;
}

static char *name_directory(const char *parent, const char *name)
{
    char *readable = alloc_bytes(name, strnlen(name, READABLE_NAME_BYTES));
    for (char *at = readable; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
    char *path = strcmp(readable, name) == 0
                     ? alloc_format("%s/%s", parent, name)
                     : alloc_format("%s/%s.%016" PRIx64, parent, readable,
                                    (uint64_t)XXH3_64bits(name, strlen(name)));
    free(readable);
    return path;
}

struct kept_results *kept_results_open(const char *name, const char *scratch, struct error *error)
{
    char *parent = home_make(HOME_KEPT, error);
    if (!parent)
        return NULL;
    struct kept_results *kept = alloc_zeroed(1, sizeof *kept);
    *kept = (struct kept_results){.name = alloc_string(name),
                                  .directory = name_directory(parent, name),
                                  .scratch = scratch,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .checksum = XXH3_createState()};
    free(parent);
    if (kept->checksum && file_make_directories(kept->directory, 0700))
        return kept;
    error_format_errno(error, "cannot create %s", kept->directory);
    kept_results_close(kept);
    return NULL;
}

/* Reads the heads of the whole records that are new. */
static bool read_file(struct kept_results *kept, struct run_file *run_file, struct error *error)
{
    FILE *file = fopen(run_file->path, "re");
    struct stat status;
    const bool opened = (file && fstat(fileno(file), &status) == 0) ||
                        fail_errno(error, "cannot read %s", run_file->path);
    const uint64_t end = opened ? (uint64_t)status.st_size : 0;
    struct record_head head;
    const uint64_t overhead = sizeof head + sizeof(uint64_t);
    while (run_file->read_bytes + overhead <= end &&
           fseeko(file, (off_t)run_file->read_bytes, SEEK_SET) == 0 &&
           fread(&head, sizeof head, 1, file) == 1 &&
           le64toh(head.size) <= end - run_file->read_bytes - overhead) {
        struct kept_result result = {.value = WIRE__OUTPUT__INIT};
        memcpy(result.recipe, head.recipe, sizeof result.recipe);
        result.value.path = run_file->path;
        result.value.offset = run_file->read_bytes + sizeof head;
        result.value.size = le64toh(head.size);
        map_put(&kept->by_recipe, key_of(head.recipe),
                arena_copy(&kept->results, &result, sizeof result));
        run_file->read_bytes += overhead + result.value.size;
    }
    if (file)
        fclose(file);
    return opened;
}

static int is_run_file(const struct dirent *entry)
{
    return text_begins(entry->d_name, "run-");
}

/* The names sort by age, so a later result replaces an earlier one. */
static bool read_files(struct kept_results *kept, struct error *error)
{
    struct dirent **entries;
    const int count = scandir(kept->directory, &entries, is_run_file, alphasort);
    if (count < 0)
        return fail_errno(error, "cannot read %s", kept->directory);
    bool read = true;
    for (int i = 0; i < count; free(entries[i++])) {
        char *path = alloc_format("%s/%s", kept->directory, entries[i]->d_name);
        const uint64_t key = XXH3_64bits(path, strlen(path));
        if (!map_get(&kept->files, key)) {
            const struct run_file fresh = {arena_copy(&kept->results, path, strlen(path) + 1), 0};
            map_put(&kept->files, key, arena_copy(&kept->results, &fresh, sizeof fresh));
        }
        read = read && read_file(kept, map_get(&kept->files, key), error);
        free(path);
    }
    free(entries);
    return read;
}

static bool add_to_checksum(void *checksum, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    XXH3_64bits_update(checksum, bytes, size);
    return true;
}

static bool append(void *buffer, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    buffer_add(buffer, bytes, size);
    return true;
}

static bool is_whole(const struct kept_result *result)
{
    Wire__Output record = result->value, trailer = result->value;
    record.offset -= sizeof(struct record_head);
    record.size += sizeof(struct record_head);
    trailer.offset += trailer.size;
    trailer.size = sizeof(uint64_t);
    XXH3_state_t *checksum = XXH3_createState();
    struct buffer stored = {0};
    struct error unimportant;
    bool whole = checksum && XXH3_64bits_reset(checksum) == XXH_OK &&
                 presenter_walk(NULL, &record, add_to_checksum, checksum, &unimportant) &&
                 presenter_walk(NULL, &trailer, append, &stored, &unimportant);
    const uint64_t expected = whole ? htole64(XXH3_64bits_digest(checksum)) : 0;
    whole = whole && memcmp(stored.data, &expected, sizeof expected) == 0;
    XXH3_freeState(checksum);
    buffer_free(&stored);
    return whole;
}

static struct kept_result *find(const struct kept_results *kept, const uint8_t *recipe)
{
    struct kept_result *result = map_get(&kept->by_recipe, key_of(recipe));
    return result && memcmp(result->recipe, recipe, RECIPE_BYTES) == 0 && is_whole(result) ? result
                                                                                           : NULL;
}

static bool earlier_run_goes_on(const struct kept_results *kept)
{
    int fd = file_open_lock(kept->directory);
    const bool goes_on = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    file_close(&fd);
    return goes_on;
}

void kept_results_announce_end(const struct kept_results *kept)
{
    const int fd = file_open_lock(kept->directory); /* which stays open */
    if (fd >= 0)
        flock(fd, LOCK_SH);
}

/* *result is NULL if the task must run. */
static bool await(struct kept_results *kept, const uint8_t *recipe, struct kept_result **result,
                  struct error *error)
{
    for (unsigned waits = 0; !(*result = find(kept, recipe)) && !kept->is_complete; waits++) {
        if (waits == WAITS_IN_SILENCE)
            console_say("waiting for the calls that an earlier run of '%s' has left running",
                        kept->name);
        if (waits)
            usleep(WAIT_US);
        kept->is_complete = !earlier_run_goes_on(kept);
        if (!read_files(kept, error))
            return false;
    }
    return true;
}

const Wire__Output *kept_results_value(struct kept_results *kept, uint64_t seq)
{
    pthread_mutex_lock(&kept->lock);
    const struct kept_result *result = map_get(&kept->by_seq, seq);
    pthread_mutex_unlock(&kept->lock);
    return result ? &result->value : NULL;
}

static bool write_to(void *fd, const char *bytes, size_t size, struct error *error)
{
    return file_write_all(*(const int *)fd, bytes, size) ||
           fail_errno(error, "cannot copy a kept result to $TMPDIR");
}

/* A large value is copied once, however many tasks read it. */
static bool give_value(struct kept_results *kept, Wire__Input *input, const Wire__Output *value,
                       struct error *error)
{
    Wire__Output given = WIRE__OUTPUT__INIT;
    struct buffer bytes = {0};
    bool read;
    if (value->size <= VALIDATE_MAX_INLINE_BYTES) {
        read = presenter_walk(NULL, value, append, &bytes, error);
        given.data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    } else {
        buffer_format(&bytes, "%s/kept-%" PRIu64, kept->scratch, input->task);
        given.path = bytes.data;
        int fd = open(given.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        read = fd >= 0 ? presenter_walk(NULL, value, write_to, &fd, error)
                       : errno == EEXIST || fail_errno(error, "cannot create %s", given.path);
        file_close(&fd);
    }
    input->task = 0;
    input->value = proto_copy_into(&kept->inputs, &given);
    buffer_free(&bytes);
    return read;
}

bool kept_results_apply(struct kept_results *kept, uint64_t seq, Wire__TaskSpec *spec,
                        struct error *error)
{
    Wire__Flow *flow = spec ? spec->flow : NULL;
    if (!flow)
        return true;
    /* A predecessor that runs again may give another value. */
    bool may_be_kept = flow->recipe.len == RECIPE_BYTES;
    for (size_t i = 0; may_be_kept && i < flow->n_inputs; i++)
        may_be_kept = !flow->inputs[i]->task || kept_results_value(kept, flow->inputs[i]->task);
    struct kept_result *result = NULL;
    if (may_be_kept && !await(kept, flow->recipe.data, &result, error))
        return false;
    if (result) {
        pthread_mutex_lock(&kept->lock);
        map_put(&kept->by_seq, seq, result);
        pthread_mutex_unlock(&kept->lock);
        flow->reuse = WIRE__FLOW__REUSE__CURRENT;
        flow->n_inputs = spec->n_needs = 0;
        return true;
    }
    arena_clear(&kept->inputs);
    for (size_t i = 0; i < flow->n_inputs; i++) {
        const Wire__Output *value = kept_results_value(kept, flow->inputs[i]->task);
        if (value && !give_value(kept, flow->inputs[i], value, error))
            return false;
    }
    return true;
}

static bool fail_to_keep(const struct kept_results *kept, struct error *error)
{
    return fail_errno(error, "cannot keep a result in %s", kept->directory);
}

static bool write_own(void *context, const char *bytes, size_t size, struct error *error)
{
    struct kept_results *kept = context;
    XXH3_64bits_update(kept->checksum, bytes, size);
    return fwrite(bytes, 1, size, kept->own) == size || fail_to_keep(kept, error);
}

static bool open_own(struct kept_results *kept, struct error *error)
{
    char *path = alloc_format("%s/run-%016" PRIx64 "-XXXXXX", kept->directory, clock_unix_us());
    const int fd = mkostemp(path, O_CLOEXEC);
    kept->own = fd < 0 ? NULL : fdopen(fd, "w");
    free(path);
    return kept->own || fail_to_keep(kept, error);
}

bool kept_results_add(struct kept_results *kept, ProtobufCBinaryData recipe, struct store *store,
                      const Wire__Output *value, struct error *error)
{
    if (recipe.len != RECIPE_BYTES || !value)
        return true;
    struct record_head head = {.size = htole64(value->size)};
    memcpy(head.recipe, recipe.data, sizeof head.recipe);
    XXH3_64bits_reset(kept->checksum);
    if ((!kept->own && !open_own(kept, error)) ||
        !write_own(kept, (const char *)&head, sizeof head, error) ||
        !presenter_walk(store, value, write_own, kept, error))
        return false;
    const uint64_t checksum = htole64(XXH3_64bits_digest(kept->checksum));
    return write_own(kept, (const char *)&checksum, sizeof checksum, error);
}

bool kept_results_flush(struct kept_results *kept, struct error *error)
{
    return !kept->own || fflush(kept->own) == 0 || fail_to_keep(kept, error);
}

void kept_results_close(struct kept_results *kept)
{
    if (!kept)
        return;
    if (kept->own) {
        fdatasync(fileno(kept->own));
        fclose(kept->own);
    }
    XXH3_freeState(kept->checksum);
    map_free(&kept->files, NULL);
    map_free(&kept->by_recipe, NULL);
    map_free(&kept->by_seq, NULL);
    arena_free(&kept->results);
    arena_free(&kept->inputs);
    free(kept->directory);
    free(kept->name);
    free(kept);
}
