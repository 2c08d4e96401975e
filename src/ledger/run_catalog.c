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

static char *path_of(const struct run_catalog *catalog, const struct run_catalog_run *run,
                     const char *suffix)
{
    return alloc_format("%s/%s-%016" PRIx64 "%s", catalog->directory, run->id, run->key, suffix);
}

uint64_t run_catalog_element_key(uint64_t key, const char *element)
{
    const uint64_t hash = hash_mix(hash_add(key, element, strlen(element)));
    return *element ? (uint64_t)ELEMENT_PREFIX << ELEMENT_SHIFT | hash >> (64 - ELEMENT_SHIFT)
                    : key;
}

char *run_catalog_path(const struct run_catalog *catalog, const struct run_catalog_run *run)
{
    return path_of(catalog, run, ".db");
}

char *run_catalog_store(const struct run_catalog *catalog, const struct run_catalog_run *run)
{
    return path_of(catalog, run, ".store");
}

static bool parse_name(const char *name, struct run_catalog_run *run)
{
    if (strspn(name, id_digits) != RUN_CATALOG_ID_LENGTH || name[RUN_CATALOG_ID_LENGTH] != '-')
        return false;
    const char *key = name + RUN_CATALOG_ID_LENGTH + 1;
    char *suffix;
    *run = (struct run_catalog_run){.key = strtoull(key, &suffix, 16)};
    memcpy(run->id, name, RUN_CATALOG_ID_LENGTH);
    run->open = strcmp(suffix, ".open") == 0;
    return suffix == key + KEY_LENGTH && (run->open || strcmp(suffix, ".db") == 0);
}

/* Newest first, and a ledger just before its mark. */
static int compare_runs(const void *left, const void *right)
{
    const struct run_catalog_run *first = left, *second = right;
    const int age = strcmp(second->id, first->id);
    if (age || first->key != second->key)
        return age ? age : (first->key < second->key ? -1 : 1);
    return first->open - second->open;
}

static void fold_marks(struct run_catalog *catalog)
{
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct run_catalog_run run = catalog->runs[i];
        if (!run.open)
            catalog->runs[kept++] = run;
        else if (kept && catalog->runs[kept - 1].key == run.key &&
                 strcmp(catalog->runs[kept - 1].id, run.id) == 0)
            catalog->runs[kept - 1].open = true;
    }
    catalog->count = kept;
}

void run_catalog_read(struct run_catalog *catalog, const char *home)
{
    *catalog = (struct run_catalog){.directory = alloc_format("%s/runs", home)};
    DIR *directory = opendir(catalog->directory);
    if (!directory)
        return;
    size_t capacity = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (catalog->count == capacity) {
            capacity = capacity ? capacity * 2 : 64;
            catalog->runs = alloc_resize(catalog->runs, capacity, sizeof *catalog->runs);
        }
        catalog->count += parse_name(entry->d_name, &catalog->runs[catalog->count]);
    }
    closedir(directory);
    if (!catalog->runs)
        return;
    qsort(catalog->runs, catalog->count, sizeof *catalog->runs, compare_runs);
    fold_marks(catalog);
}

const struct run_catalog_run *run_catalog_latest(const struct run_catalog *catalog, uint64_t key)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->runs[i].key == key)
            return &catalog->runs[i];
    return NULL;
}

const struct run_catalog_run *run_catalog_find(const struct run_catalog *catalog, const char *id)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (strcmp(catalog->runs[i].id, id) == 0)
            return &catalog->runs[i];
    return NULL;
}

static bool create(const struct run_catalog *catalog, const struct run_catalog_run *run,
                   const char *suffix)
{
    char *path = path_of(catalog, run, suffix);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    return fd >= 0 && close(fd) == 0;
}

static void erase(const struct run_catalog *catalog, const struct run_catalog_run *run,
                  const char *suffix)
{
    char *path = path_of(catalog, run, suffix);
    unlink(path);
    free(path);
}

bool run_catalog_add(const struct run_catalog *catalog, uint64_t key, uint64_t now_unix_us,
                     struct run_catalog_run *run, struct error *error)
{
    /* Ten digits count tens of microseconds for a thousand years. A clock that was set back
     * must not make a new run look old. */
    uint64_t number = now_unix_us / 10;
    const uint64_t newest = catalog->count ? strtoull(catalog->runs[0].id, NULL, ID_BASE) : 0;
    if (number <= newest)
        number = newest + 1;
    *run = (struct run_catalog_run){.key = key};
    while (file_make_directories(catalog->directory, 0700)) {
        uint64_t rest = number++;
        for (size_t i = RUN_CATALOG_ID_LENGTH; i-- > 0; rest /= ID_BASE)
            run->id[i] = id_digits[rest % ID_BASE];
        if (create(catalog, run, ".db"))
            return true;
        if (errno != EEXIST)
            break;
    }
    return fail_errno(error, "cannot create a ledger in %s", catalog->directory);
}

void run_catalog_mark(const struct run_catalog *catalog, const struct run_catalog_run *run,
                      bool open)
{
    if (open)
        create(catalog, run, ".open");
    else
        erase(catalog, run, ".open");
}

static void remove_store(const struct run_catalog *catalog, const struct run_catalog_run *run)
{
    char *store = run_catalog_store(catalog, run);
    file_remove_tree(store);
    free(store);
}

void run_catalog_remove(const struct run_catalog *catalog, const struct run_catalog_run *run)
{
    static const char *const suffixes[] = {".open",       ".db-wal",   ".db-shm",
                                           ".db-journal", ".db-owner", ".db"};
    remove_store(catalog, run);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        erase(catalog, run, suffixes[i]);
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

void run_catalog_drop_stores(const struct run_catalog *catalog, uint64_t key)
{
    for (const struct run_catalog_run *run = catalog->runs;
         run && run < catalog->runs + catalog->count; run++) {
        if (run->key != key || run->open)
            continue;
        char *path = run_catalog_path(catalog, run);
        if (!is_in_use(path))
            remove_store(catalog, run);
        free(path);
    }
}

static uint64_t measure_store(const struct run_catalog *catalog, const struct run_catalog_run *run)
{
    char *store = run_catalog_store(catalog, run);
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
static bool is_young_element(const struct run_catalog_run *run, time_t now)
{
    const time_t started = (time_t)(strtoull(run->id, NULL, ID_BASE) / IDS_PER_SECOND);
    return run->key >> ELEMENT_SHIFT == ELEMENT_PREFIX &&
           now - started <= (time_t)RUN_CATALOG_ELEMENT_DAYS * DAY_SECONDS;
}

/* Returns the bytes that are kept, counting from kept_bytes. */
static uint64_t prune_kind(const struct run_catalog *catalog, bool open, time_t now,
                           uint64_t kept_bytes)
{
    const size_t max_runs = open ? RUN_CATALOG_OPEN_RUNS : RUN_CATALOG_SUCCEEDED_RUNS;
    const time_t max_seconds =
        (time_t)(open ? RUN_CATALOG_OPEN_DAYS : RUN_CATALOG_SUCCEEDED_DAYS) * DAY_SECONDS;
    size_t kept = 0, elements = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct run_catalog_run *run = &catalog->runs[i];
        if ((is_young_element(run, now) && ++elements <= RUN_CATALOG_ELEMENT_RUNS) ||
            run->open != open)
            continue;
        char *path = run_catalog_path(catalog, run);
        struct stat status = {0};
        stat(path, &status);
        const uint64_t bytes =
            kept_bytes + (uint64_t)status.st_size + (open ? 0 : measure_store(catalog, run));
        /* One place is left for the run that is starting. */
        const bool within = kept + 1 < max_runs && now - status.st_mtime <= max_seconds &&
                            bytes >> 20 < RUN_CATALOG_MAX_MEGABYTES;
        if (within || i == 0 || is_in_use(path)) {
            kept++;
            kept_bytes = bytes;
        } else {
            run_catalog_remove(catalog, run);
        }
        free(path);
    }
    return kept_bytes;
}

void run_catalog_prune(const struct run_catalog *catalog, uint64_t now_unix_us)
{
    /* Runs that could be resumed have the first claim on the space. */
    const time_t now = (time_t)(now_unix_us / 1000000);
    prune_kind(catalog, false, now, prune_kind(catalog, true, now, 0));
}

void run_catalog_free(struct run_catalog *catalog)
{
    free(catalog->directory);
    free(catalog->runs);
    *catalog = (struct run_catalog){0};
}
