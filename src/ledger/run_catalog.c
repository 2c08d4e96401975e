#include "ledger/run_catalog.h"

#include "base/file.h"
#include "base/hash.h"
#include "ledger/ledger.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_LENGTH = 16, ID_BASE = 36, DAY_SECONDS = 86400, IDS_PER_SECOND = 100000 };

/* The key of an element begins with these bits, so that pruning knows it by its name. */
enum { ELEMENT_PREFIX = 0xe1e1, ELEMENT_SHIFT = 48 };

static const char id_digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";

static char *path_of(const struct shelf *shelf, const struct shelf_run *run, const char *suffix)
{
    return alloc_format("%s/%s-%016" PRIx64 "%s", shelf->directory, run->id, run->key, suffix);
}

uint64_t shelf_element_key(uint64_t key, const char *element)
{
    const uint64_t hash = hash_mix(hash_add(key, element, strlen(element)));
    return *element ? (uint64_t)ELEMENT_PREFIX << ELEMENT_SHIFT | hash >> (64 - ELEMENT_SHIFT)
                    : key;
}

char *shelf_path(const struct shelf *shelf, const struct shelf_run *run)
{
    return path_of(shelf, run, ".db");
}

char *shelf_store(const struct shelf *shelf, const struct shelf_run *run)
{
    return path_of(shelf, run, ".store");
}

static bool parse_name(const char *name, struct shelf_run *run)
{
    if (strspn(name, id_digits) != SHELF_ID_LENGTH || name[SHELF_ID_LENGTH] != '-')
        return false;
    const char *key = name + SHELF_ID_LENGTH + 1;
    char *suffix;
    *run = (struct shelf_run){.key = strtoull(key, &suffix, 16)};
    memcpy(run->id, name, SHELF_ID_LENGTH);
    run->open = strcmp(suffix, ".open") == 0;
    return suffix == key + KEY_LENGTH && (run->open || strcmp(suffix, ".db") == 0);
}

/* Newest first, and a ledger just before its mark. */
static int compare_runs(const void *left, const void *right)
{
    const struct shelf_run *first = left, *second = right;
    const int age = strcmp(second->id, first->id);
    if (age || first->key != second->key)
        return age ? age : (first->key < second->key ? -1 : 1);
    return first->open - second->open;
}

static void fold_marks(struct shelf *shelf)
{
    size_t kept = 0;
    for (size_t i = 0; i < shelf->count; i++) {
        const struct shelf_run run = shelf->runs[i];
        if (!run.open)
            shelf->runs[kept++] = run;
        else if (kept && shelf->runs[kept - 1].key == run.key &&
                 strcmp(shelf->runs[kept - 1].id, run.id) == 0)
            shelf->runs[kept - 1].open = true;
    }
    shelf->count = kept;
}

void shelf_read(struct shelf *shelf, const char *home)
{
    *shelf = (struct shelf){.directory = alloc_format("%s/runs", home)};
    DIR *directory = opendir(shelf->directory);
    if (!directory)
        return;
    size_t capacity = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (shelf->count == capacity) {
            capacity = capacity ? capacity * 2 : 64;
            shelf->runs = alloc_resize(shelf->runs, capacity, sizeof *shelf->runs);
        }
        shelf->count += parse_name(entry->d_name, &shelf->runs[shelf->count]);
    }
    closedir(directory);
    if (!shelf->runs)
        return;
    qsort(shelf->runs, shelf->count, sizeof *shelf->runs, compare_runs);
    fold_marks(shelf);
}

const struct shelf_run *shelf_latest(const struct shelf *shelf, uint64_t key)
{
    for (size_t i = 0; i < shelf->count; i++)
        if (shelf->runs[i].key == key)
            return &shelf->runs[i];
    return NULL;
}

const struct shelf_run *shelf_find(const struct shelf *shelf, const char *id)
{
    for (size_t i = 0; i < shelf->count; i++)
        if (strcmp(shelf->runs[i].id, id) == 0)
            return &shelf->runs[i];
    return NULL;
}

static bool create(const struct shelf *shelf, const struct shelf_run *run, const char *suffix)
{
    char *path = path_of(shelf, run, suffix);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    return fd >= 0 && close(fd) == 0;
}

static void erase(const struct shelf *shelf, const struct shelf_run *run, const char *suffix)
{
    char *path = path_of(shelf, run, suffix);
    unlink(path);
    free(path);
}

bool shelf_add(const struct shelf *shelf, uint64_t key, uint64_t now_unix_us, struct shelf_run *run,
               struct error *error)
{
    /* Ten digits count tens of microseconds for a thousand years. A clock that was set back
     * must not make a new run look old. */
    uint64_t number = now_unix_us / 10;
    const uint64_t newest = shelf->count ? strtoull(shelf->runs[0].id, NULL, ID_BASE) : 0;
    if (number <= newest)
        number = newest + 1;
    *run = (struct shelf_run){.key = key};
    while (file_make_directories(shelf->directory, 0700)) {
        uint64_t rest = number++;
        for (size_t i = SHELF_ID_LENGTH; i-- > 0; rest /= ID_BASE)
            run->id[i] = id_digits[rest % ID_BASE];
        if (create(shelf, run, ".db"))
            return true;
        if (errno != EEXIST)
            break;
    }
    return fail_errno(error, "cannot create a ledger in %s", shelf->directory);
}

void shelf_mark(const struct shelf *shelf, const struct shelf_run *run, bool open)
{
    if (open)
        create(shelf, run, ".open");
    else
        erase(shelf, run, ".open");
}

static void remove_store(const struct shelf *shelf, const struct shelf_run *run)
{
    char *store = shelf_store(shelf, run);
    file_remove_tree(store);
    free(store);
}

void shelf_remove(const struct shelf *shelf, const struct shelf_run *run)
{
    static const char *const suffixes[] = {".open",       ".db-wal",   ".db-shm",
                                           ".db-journal", ".db-owner", ".db"};
    remove_store(shelf, run);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        erase(shelf, run, suffixes[i]);
}

static bool is_in_use(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool owned = ledger_is_owned(fd);
    close(fd);
    return owned;
}

void shelf_drop_stores(const struct shelf *shelf, uint64_t key)
{
    for (const struct shelf_run *run = shelf->runs; run && run < shelf->runs + shelf->count;
         run++) {
        if (run->key != key || run->open)
            continue;
        char *path = shelf_path(shelf, run);
        if (!is_in_use(path))
            remove_store(shelf, run);
        free(path);
    }
}

static uint64_t measure_store(const struct shelf *shelf, const struct shelf_run *run)
{
    char *store = shelf_store(shelf, run);
    FTS *walk = fts_open((char *[]){store, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    uint64_t bytes = 0;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        bytes += entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size : 0;
    if (walk)
        fts_close(walk);
    free(store);
    return bytes;
}

/* By name alone, so that the elements of an array need not each look at all the others' files. */
static bool is_young_element(const struct shelf_run *run, time_t now)
{
    const time_t started = (time_t)(strtoull(run->id, NULL, ID_BASE) / IDS_PER_SECOND);
    return run->key >> ELEMENT_SHIFT == ELEMENT_PREFIX &&
           now - started <= (time_t)SHELF_ELEMENT_DAYS * DAY_SECONDS;
}

/* Returns the bytes that are kept, counting from kept_bytes. */
static uint64_t prune_kind(const struct shelf *shelf, bool open, time_t now, uint64_t kept_bytes)
{
    const size_t max_runs = open ? SHELF_OPEN_RUNS : SHELF_SUCCEEDED_RUNS;
    const time_t max_seconds =
        (time_t)(open ? SHELF_OPEN_DAYS : SHELF_SUCCEEDED_DAYS) * DAY_SECONDS;
    size_t kept = 0, elements = 0;
    for (size_t i = 0; i < shelf->count; i++) {
        const struct shelf_run *run = &shelf->runs[i];
        if ((is_young_element(run, now) && ++elements <= SHELF_ELEMENT_RUNS) || run->open != open)
            continue;
        char *path = shelf_path(shelf, run);
        struct stat status = {0};
        stat(path, &status);
        const uint64_t bytes =
            kept_bytes + (uint64_t)status.st_size + (open ? 0 : measure_store(shelf, run));
        /* One place is left for the run that is starting. */
        const bool within = kept + 1 < max_runs && now - status.st_mtime <= max_seconds &&
                            bytes >> 20 < SHELF_MAX_MEGABYTES;
        if (within || i == 0 || is_in_use(path)) {
            kept++;
            kept_bytes = bytes;
        } else {
            shelf_remove(shelf, run);
        }
        free(path);
    }
    return kept_bytes;
}

void shelf_prune(const struct shelf *shelf, uint64_t now_unix_us)
{
    /* Runs that could be resumed have the first claim on the space. */
    const time_t now = (time_t)(now_unix_us / 1000000);
    prune_kind(shelf, false, now, prune_kind(shelf, true, now, 0));
}

void shelf_free(struct shelf *shelf)
{
    free(shelf->directory);
    free(shelf->runs);
    *shelf = (struct shelf){0};
}
