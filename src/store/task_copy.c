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
struct task_copy {
    struct blob blob;
    char *path;
    struct seal seal; /* zeroed if only a hash can vouch for the file */
    bool spare;       /* no task has it */
};

static bool is_below(const struct task_copy *task_copy, const char *directory)
{
    return !task_copy->spare && text_begins(task_copy->path, directory) &&
           task_copy->path[strlen(directory)] == '/';
}

static void add(struct store *store, struct task_copy *task_copy)
{
    pthread_mutex_lock(&store->task_copy_lock);
    deque_push_back(&store->task_copies, task_copy);
    pthread_mutex_unlock(&store->task_copy_lock);
}

typedef bool task_copy_test(struct store *store, const struct task_copy *task_copy,
                            const void *context);

/* Takes up to max_count loans that pass the test out of the store's list. */
static struct deque take(struct store *store, task_copy_test *test, const void *context,
                         size_t max_count)
{
    struct deque taken = {0};
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; i < store->task_copies.count && taken.count < max_count; i++)
        if (test(store, deque_at(&store->task_copies, i), context))
            deque_push_back(&taken, deque_at(&store->task_copies, i));
    for (size_t i = 0; i < taken.count; i++)
        deque_remove(&store->task_copies, deque_at(&taken, i));
    pthread_mutex_unlock(&store->task_copy_lock);
    return taken;
}

static void end(struct store *store, struct task_copy *task_copy)
{
    if (task_copy->spare)
        unlink(task_copy->path);
    store_unpin(store, &task_copy->blob);
    free(task_copy->path);
    free(task_copy);
}

static void note(struct store *store, const struct blob *blob, const char *path, bool is_own)
{
    struct task_copy *task_copy = alloc_zeroed(1, sizeof *task_copy);
    *task_copy = (struct task_copy){.blob = *blob, .path = alloc_string(path)};
    if (!is_own && store->exact_seals)
        seal_make(&task_copy->seal, path);
    store_pin(store, blob);
    add(store, task_copy);
}

void task_copy_note_copy(struct store *store, const struct blob *blob, const char *path)
{
    note(store, blob, path, false);
}

static bool is_right(const struct task_copy *task_copy)
{
    if (seal_holds(&task_copy->seal, task_copy->path))
        return true;
    struct blob found;
    int fd = open(task_copy->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool right = fd >= 0 && blob_of_file(fd, &found) && blob_equal(&found, &task_copy->blob);
    file_close(&fd);
    return right;
}

static bool is_spare_of(struct store *store, const struct task_copy *task_copy, const void *blob)
{
    (void)store;
    return task_copy->spare && blob_equal(&task_copy->blob, blob);
}

bool task_copy_make(struct store *store, const struct blob *blob, const char *path, mode_t mode)
{
    struct deque taken = take(store, is_spare_of, blob, 1);
    struct task_copy *spare = deque_pop_front(&taken);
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

void task_copy_await_seals(struct store *store, const char *directory)
{
    bool any = false;
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; !any && i < store->task_copies.count; i++)
        any = is_below(deque_at(&store->task_copies, i), directory);
    pthread_mutex_unlock(&store->task_copy_lock);
    if (!any || !store->exact_seals || seal_await_tick(store->format_fd))
        return;
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; i < store->task_copies.count; i++) {
        struct task_copy *task_copy = deque_at(&store->task_copies, i);
        if (is_below(task_copy, directory)) {
            task_copy->seal = (struct seal){0};
            catalog_withhold(store, &task_copy->blob);
        }
    }
    pthread_mutex_unlock(&store->task_copy_lock);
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
static bool is_ours_alone(const struct task_copy *task_copy)
{
    char *real = realpath(task_copy->path, NULL);
    int fd = real && strcmp(real, task_copy->path) == 0
                 ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    struct stat status;
    const bool alone = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_nlink == 1 && (uint64_t)status.st_size == task_copy->blob.size &&
                       !store_file_has_writer(fd);
    file_close(&fd);
    free(real);
    return alone;
}

static bool keep_as_spare(struct store *store, struct task_copy *task_copy)
{
    char *path = store_scratch_pattern(store);
    int fd = mkostemp(path, O_CLOEXEC);
    const bool sealed = seal_holds(&task_copy->seal, task_copy->path);
    task_copy->spare = fd >= 0 && rename(task_copy->path, path) == 0;
    if (fd >= 0 && !task_copy->spare)
        unlink(path);
    file_close(&fd);
    free(task_copy->path);
    task_copy->path = path;
    if (!sealed || !seal_read(&task_copy->seal, path))
        task_copy->seal = (struct seal){0};
    return task_copy->spare;
}

static bool is_out_below(struct store *store, const struct task_copy *task_copy,
                         const void *directory)
{
    (void)store;
    return is_below(task_copy, directory);
}

void store_reclaim(struct store *store, const char *directory)
{
    struct deque taken = take(store, is_out_below, directory, SIZE_MAX);
    for (struct task_copy *task_copy; (task_copy = deque_pop_front(&taken));) {
        const bool usable = is_ours_alone(task_copy);
        if (!catalog_take_back(store, &task_copy->blob, task_copy->path, usable) && usable &&
            keep_as_spare(store, task_copy))
            add(store, task_copy);
        else
            end(store, task_copy);
    }
    deque_free(&taken, NULL);
    file_remove_tree(directory);
}

static bool is_spare(struct store *store, const struct task_copy *task_copy, const void *context)
{
    (void)store, (void)context;
    return task_copy->spare;
}

static bool is_unwanted_spare(struct store *store, const struct task_copy *task_copy,
                              const void *context)
{
    (void)context;
    size_t own_pins = 0;
    for (size_t i = 0; task_copy->spare && i < store->task_copies.count; i++)
        own_pins += is_spare_of(store, deque_at(&store->task_copies, i), &task_copy->blob);
    return task_copy->spare && catalog_count_pins(store, &task_copy->blob) == own_pins;
}

bool task_copy_drop_spares(struct store *store, bool all)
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
    task_copy_drop_spares(store, false);
}

void task_copy_end_all(struct store *store)
{
    for (struct task_copy *task_copy; (task_copy = deque_pop_front(&store->task_copies));
         end(store, task_copy))
        if (!task_copy->spare)
            catalog_take_back(store, &task_copy->blob, task_copy->path, is_ours_alone(task_copy));
    deque_free(&store->task_copies, NULL);
}
