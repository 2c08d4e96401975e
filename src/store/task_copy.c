#include "store/task_copy.h"

#include "base/file.h"
#include "base/text.h"
#include "store/catalog.h"
#include "store/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It holds a pin. */
struct loan {
    struct blob blob;
    char *path;
    struct seal seal; /* zeroed if only a hash can vouch for the file */
    bool spare;       /* no task has it */
};

static bool is_below(const struct loan *loan, const char *directory)
{
    return !loan->spare && text_begins(loan->path, directory) &&
           loan->path[strlen(directory)] == '/';
}

static void add(struct store *store, struct loan *loan)
{
    pthread_mutex_lock(&store->loan_lock);
    deque_push_back(&store->loans, loan);
    pthread_mutex_unlock(&store->loan_lock);
}

typedef bool loan_test(struct store *store, const struct loan *loan, const void *context);

/* Takes up to max_count loans that pass the test out of the store's list. */
static struct deque take(struct store *store, loan_test *test, const void *context,
                         size_t max_count)
{
    struct deque taken = {0};
    pthread_mutex_lock(&store->loan_lock);
    for (size_t i = 0; i < store->loans.count && taken.count < max_count; i++)
        if (test(store, deque_at(&store->loans, i), context))
            deque_push_back(&taken, deque_at(&store->loans, i));
    for (size_t i = 0; i < taken.count; i++)
        deque_remove(&store->loans, deque_at(&taken, i));
    pthread_mutex_unlock(&store->loan_lock);
    return taken;
}

static void end(struct store *store, struct loan *loan)
{
    if (loan->spare)
        unlink(loan->path);
    store_unpin(store, &loan->blob);
    free(loan->path);
    free(loan);
}

static void note(struct store *store, const struct blob *blob, const char *path, bool is_own)
{
    struct loan *loan = alloc_zeroed(1, sizeof *loan);
    *loan = (struct loan){.blob = *blob, .path = alloc_string(path)};
    if (!is_own && store->exact_seals)
        seal_make(&loan->seal, path);
    store_pin(store, blob);
    add(store, loan);
}

void loan_note_copy(struct store *store, const struct blob *blob, const char *path)
{
    note(store, blob, path, false);
}

static bool is_right(const struct loan *loan)
{
    if (seal_holds(&loan->seal, loan->path))
        return true;
    struct blob found;
    int fd = open(loan->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool right = fd >= 0 && blob_of_file(fd, &found) && blob_equal(&found, &loan->blob);
    file_close(&fd);
    return right;
}

static bool is_spare_of(struct store *store, const struct loan *loan, const void *blob)
{
    (void)store;
    return loan->spare && blob_equal(&loan->blob, blob);
}

bool loan_make(struct store *store, const struct blob *blob, const char *path, mode_t mode)
{
    struct deque taken = take(store, is_spare_of, blob, 1);
    struct loan *spare = deque_pop_front(&taken);
    deque_free(&taken, NULL);
    const bool reused =
        spare && is_right(spare) && chmod(spare->path, mode) == 0 && rename(spare->path, path) == 0;
    if (spare) {
        spare->spare = !reused;
        end(store, spare);
    }
    if (!reused && !catalog_lend(store, blob, path, mode))
        return false;
    note(store, blob, path, !reused);
    return true;
}

void loan_await_seals(struct store *store, const char *directory)
{
    bool any = false;
    pthread_mutex_lock(&store->loan_lock);
    for (size_t i = 0; !any && i < store->loans.count; i++)
        any = is_below(deque_at(&store->loans, i), directory);
    pthread_mutex_unlock(&store->loan_lock);
    if (!any || !store->exact_seals || seal_await_tick(store->format_fd))
        return;
    pthread_mutex_lock(&store->loan_lock);
    for (size_t i = 0; i < store->loans.count; i++) {
        struct loan *loan = deque_at(&store->loans, i);
        if (is_below(loan, directory)) {
            loan->seal = (struct seal){0};
            catalog_withhold(store, &loan->blob);
        }
    }
    pthread_mutex_unlock(&store->loan_lock);
}

bool store_file_has_writer(int fd)
{
    /* A writer that comes meanwhile raises a signal, and this one is ignored by default. */
    fcntl(fd, F_SETSIG, SIGURG);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

/* A task may have given the file another name, or left a process that can still write to it. */
static bool is_ours_alone(const struct loan *loan)
{
    char *real = realpath(loan->path, NULL);
    int fd = real && strcmp(real, loan->path) == 0
                 ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    struct stat status;
    const bool alone = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_nlink == 1 && (uint64_t)status.st_size == loan->blob.size &&
                       !store_file_has_writer(fd);
    file_close(&fd);
    free(real);
    return alone;
}

static bool keep_as_spare(struct store *store, struct loan *loan)
{
    char *path = store_scratch_pattern(store);
    int fd = mkostemp(path, O_CLOEXEC);
    const bool sealed = seal_holds(&loan->seal, loan->path);
    loan->spare = fd >= 0 && rename(loan->path, path) == 0;
    if (fd >= 0 && !loan->spare)
        unlink(path);
    file_close(&fd);
    free(loan->path);
    loan->path = path;
    if (!sealed || !seal_read(&loan->seal, path))
        loan->seal = (struct seal){0};
    return loan->spare;
}

static bool is_out_below(struct store *store, const struct loan *loan, const void *directory)
{
    (void)store;
    return is_below(loan, directory);
}

void store_reclaim(struct store *store, const char *directory)
{
    struct deque taken = take(store, is_out_below, directory, SIZE_MAX);
    for (struct loan *loan; (loan = deque_pop_front(&taken));) {
        const bool usable = is_ours_alone(loan);
        if (!catalog_take_back(store, &loan->blob, loan->path, usable) && usable &&
            keep_as_spare(store, loan))
            add(store, loan);
        else
            end(store, loan);
    }
    deque_free(&taken, NULL);
    file_remove_tree(directory);
}

static bool is_spare(struct store *store, const struct loan *loan, const void *context)
{
    (void)store, (void)context;
    return loan->spare;
}

static bool is_unwanted_spare(struct store *store, const struct loan *loan, const void *context)
{
    (void)context;
    size_t own_pins = 0;
    for (size_t i = 0; loan->spare && i < store->loans.count; i++)
        own_pins += is_spare_of(store, deque_at(&store->loans, i), &loan->blob);
    return loan->spare && catalog_count_pins(store, &loan->blob) == own_pins;
}

bool loan_drop_spares(struct store *store, bool all)
{
    struct deque taken = take(store, all ? is_spare : is_unwanted_spare, NULL, SIZE_MAX);
    const bool any = taken.count > 0;
    while (taken.count)
        end(store, deque_pop_front(&taken));
    deque_free(&taken, NULL);
    return any;
}

void store_drop_spares(struct store *store)
{
    loan_drop_spares(store, false);
}

void loan_end_all(struct store *store)
{
    for (struct loan *loan; (loan = deque_pop_front(&store->loans)); end(store, loan))
        if (!loan->spare)
            catalog_take_back(store, &loan->blob, loan->path, is_ours_alone(loan));
    deque_free(&store->loans, NULL);
}
