#include "store/task_copy.h"

#include "base/file.h"
#include "base/text.h"
#include "store/catalog.h"
#include "store/file_stamp.h"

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
    struct file_stamp stamp; /* zeroed if only a hash can vouch for the file */
    bool spare;              /* no task has it */
};

static bool is_below(const struct task_copy *copy, const char *directory)
{
    return !copy->spare && text_begins(copy->path, directory) &&
           copy->path[strlen(directory)] == '/';
}

static void add(struct store *store, struct task_copy *copy)
{
    pthread_mutex_lock(&store->task_copy_lock);
    deque_push_back(&store->task_copies, copy);
    pthread_mutex_unlock(&store->task_copy_lock);
}

typedef bool task_copy_test(struct store *store, const struct task_copy *copy, const void *context);

/* Takes up to max_count copies that pass the test out of the store's list. */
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

static void end(struct store *store, struct task_copy *copy)
{
    if (copy->spare)
        unlink(copy->path);
    store_unpin(store, &copy->blob);
    free(copy->path);
    free(copy);
}

static void note(struct store *store, const struct blob *blob, const char *path, bool is_own)
{
    struct task_copy *copy = alloc_zeroed(1, sizeof *copy);
    *copy = (struct task_copy){.blob = *blob, .path = alloc_string(path)};
    if (!is_own && store->exact_stamps)
        file_stamp_make(&copy->stamp, path);
    store_pin(store, blob);
    add(store, copy);
}

void task_copy_note_copy(struct store *store, const struct blob *blob, const char *path)
{
    note(store, blob, path, false);
}

static bool is_right(const struct task_copy *copy)
{
    struct blob found;
    return file_stamp_holds(&copy->stamp, copy->path) ||
           (blob_of_path(copy->path, &found) && blob_equal(&found, &copy->blob));
}

static bool is_spare_of(struct store *store, const struct task_copy *copy, const void *blob)
{
    (void)store;
    return copy->spare && blob_equal(&copy->blob, blob);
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
    if (!reused && !catalog_check_out(store, blob, path, mode))
        return false;
    note(store, blob, path, !reused);
    return true;
}

void task_copy_await_stamps(struct store *store, const char *directory)
{
    bool any = false;
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; !any && i < store->task_copies.count; i++)
        any = is_below(deque_at(&store->task_copies, i), directory);
    pthread_mutex_unlock(&store->task_copy_lock);
    if (!any || !store->exact_stamps || file_stamp_await_tick(store->format_fd))
        return;
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; i < store->task_copies.count; i++) {
        struct task_copy *copy = deque_at(&store->task_copies, i);
        if (is_below(copy, directory)) {
            copy->stamp = (struct file_stamp){0};
            catalog_withhold(store, &copy->blob);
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
static bool is_ours_alone(const struct task_copy *copy)
{
    char *real = realpath(copy->path, NULL);
    int fd = real && strcmp(real, copy->path) == 0
                 ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    struct stat status;
    const bool alone = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_nlink == 1 && (uint64_t)status.st_size == copy->blob.size &&
                       !store_file_has_writer(fd);
    file_close(&fd);
    free(real);
    return alone;
}

static bool keep_as_spare(struct store *store, struct task_copy *copy)
{
    char *path = store_scratch_pattern(store);
    int fd = mkostemp(path, O_CLOEXEC);
    const bool stamped = file_stamp_holds(&copy->stamp, copy->path);
    copy->spare = fd >= 0 && rename(copy->path, path) == 0;
    if (fd >= 0 && !copy->spare)
        unlink(path);
    file_close(&fd);
    free(copy->path);
    copy->path = path;
    if (!stamped || !file_stamp_read(&copy->stamp, path))
        copy->stamp = (struct file_stamp){0};
    return copy->spare;
}

static bool is_out_below(struct store *store, const struct task_copy *copy, const void *directory)
{
    (void)store;
    return is_below(copy, directory);
}

void store_reclaim(struct store *store, const char *directory)
{
    struct deque taken = take(store, is_out_below, directory, SIZE_MAX);
    for (struct task_copy *copy; (copy = deque_pop_front(&taken));) {
        const bool usable = is_ours_alone(copy);
        if (!catalog_check_in(store, &copy->blob, copy->path, usable) && usable &&
            keep_as_spare(store, copy))
            add(store, copy);
        else
            end(store, copy);
    }
    deque_free(&taken, NULL);
    file_remove_tree(directory);
}

static bool is_spare(struct store *store, const struct task_copy *copy, const void *context)
{
    (void)store, (void)context;
    return copy->spare;
}

static bool is_unwanted_spare(struct store *store, const struct task_copy *copy,
                              const void *context)
{
    (void)context;
    size_t own_pins = 0;
    for (size_t i = 0; copy->spare && i < store->task_copies.count; i++)
        own_pins += is_spare_of(store, deque_at(&store->task_copies, i), &copy->blob);
    return copy->spare && catalog_count_pins(store, &copy->blob) == own_pins;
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
    for (struct task_copy *copy; (copy = deque_pop_front(&store->task_copies)); end(store, copy))
        if (!copy->spare)
            catalog_check_in(store, &copy->blob, copy->path, is_ours_alone(copy));
    deque_free(&store->task_copies, NULL);
}
