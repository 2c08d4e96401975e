#include "blobs.h"

#include "store/blob.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/wait.h>

static void each_method_gives_the_sha256(void **state)
{
    (void)state;
    for (enum store_method method = STORE_COPY; method <= STORE_REFERENCE; method++) {
        assert_true(file_remove_tree("store"));
        struct store *store = blobs_open("store", STORE_DURABLE, 0);
        struct blob blob;
        struct error error;
        workspace_write("in", "abc");
        assert_true(store_add(store, "in", method, &blob, &error));
        const struct blob_name name = blob_name(&blob);
        assert_string_equal(name.text,
                            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        char *path = store_path(store, &blob);
        workspace_expect(path, "abc");
        free(path);
        assert_int_equal(access("in", F_OK) == 0, method != STORE_MOVE);
        store_close(store);
        store = blobs_open("store", STORE_DURABLE, 0);
        assert_int_equal(store_has(store, &blob), method != STORE_REFERENCE);
        store_close(store);
    }
}

static void an_input_is_read_again_only_once_it_changes(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_DURABLE, 0);
    struct blob first, second;
    struct error error;
    workspace_write("in", "one");
    const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_true(inotify_add_watch(watch, "in", IN_ACCESS) >= 0);
    /* It is read each time until its date is safely in the past. */
    char events[4096];
    do
        assert_true(store_add(store, "in", STORE_COPY, &first, &error));
    while (read(watch, events, sizeof events) > 0);
    close(watch);
    workspace_write("in", "two");
    assert_true(store_add(store, "in", STORE_COPY, &second, &error));
    assert_false(blob_equal(&first, &second));
    store_close(store);
}

static void a_cache_defers_to_a_copy_only_while_that_is_right(void **state)
{
    (void)state;
    enum { BYTES = 5 << 20 };
    struct store *store = blobs_open("store", STORE_CACHE, 0);
    const struct blob blob = blobs_add(store, 1, BYTES), kept = blobs_add(store, 2, BYTES);
    const Wire__Blob wire = blob_to_wire(&blob), kept_wire = blob_to_wire(&kept);
    char *given = store_keep(store, &kept_wire);
    blobs_write("copy", 1, BYTES);
    blobs_write("other", 2, BYTES);
    store_defer_to(store, &blob, "copy");
    store_defer_to(store, &kept, "other");
    assert_int_equal(blobs_count_files("store/blobs"), 1);
    blobs_expect(given, 2, BYTES);
    free(given);
    given = store_keep(store, &wire);
    blobs_expect(given, 1, BYTES);
    free(given);
    blobs_write("copy", 3, BYTES);
    assert_null(store_keep(store, &wire));
    store_close(store);
}

static void bad_files_are_named(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_CACHE, 0);
    struct blob blob;
    struct error error;
    assert_false(store_add(store, "absent", STORE_COPY, &blob, &error));
    assert_contains(error.text, "absent: No such file");
    assert_false(store_add(store, "store", STORE_COPY, &blob, &error));
    assert_contains(error.text, "not a regular file");
    /* It holds more than its size says, as a growing file does. */
    assert_false(store_add(store, "/proc/self/status", STORE_COPY, &blob, &error));
    assert_contains(error.text, "changed while");
    blobs_write("big", 1, 5000);
    workspace_limit_files(1000);
    const bool added = store_add(store, "big", STORE_COPY, &blob, &error);
    workspace_limit_files(RLIM_INFINITY);
    assert_false(added);
    assert_contains(error.text, "/store: File too large");
    assert_int_equal(blobs_count_files("store/partial"), 0);
    store_close(store);
}

static void a_cache_evicts_the_oldest_unpinned(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_CACHE, 300);
    const struct blob pinned = blobs_add(store, 1, 100);
    const struct blob reused = blobs_add(store, 2, 100);
    const struct blob stale = blobs_add(store, 3, 100);
    store_unpin(store, &stale);
    store_unpin(store, &reused);
    blobs_add(store, 4, 100);
    assert_false(store_has(store, &stale));
    blobs_expect_held(store, &pinned, 1);
    blobs_expect_held(store, &reused, 2);
    assert_int_equal(blobs_count_files("store/blobs"), 3);
    store_close(store);
}

/* Wants nothing, but uses one blob while the sweep runs. */
struct meddler {
    struct store *store;
    struct blob blob;
};

static bool meddle(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    (void)hash;
    struct meddler *meddler = context;
    store_pin(meddler->store, &meddler->blob);
    store_unpin(meddler->store, &meddler->blob);
    return false;
}

static bool is_same(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    return memcmp(context, hash, STORE_HASH_BYTES) == 0;
}

static void a_sweep_spares_what_is_wanted_or_in_use(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_DURABLE, 0);
    struct blob pinned = blobs_add(store, 1, 10);
    const struct blob unused = blobs_add(store, 2, 10);
    struct meddler meddler = {store, blobs_add(store, 3, 10)};
    store_unpin(store, &unused);
    store_unpin(store, &meddler.blob);
    store_sweep(store, meddle, &meddler);
    assert_false(store_has(store, &unused));
    assert_int_equal(blobs_count_files("store/blobs"), 2);
    store_unpin(store, &pinned);
    store_sweep(store, is_same, pinned.hash);
    blobs_expect_held(store, &pinned, 1);
    assert_int_equal(blobs_count_files("store/blobs"), 1);
    store_close(store);
}

static void a_store_has_one_owner_and_one_format(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_DURABLE, 0);
    struct error error;
    const pid_t child = fork();
    if (child == 0)
        _exit(store_open("store", STORE_DURABLE, 0, &error) || !strstr(error.text, "in use"));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    store_close(store);
    workspace_write("store/format", "muster store 2\n");
    assert_null(store_open("store", STORE_DURABLE, 0, &error));
    assert_contains(error.text, "format");
}

static void *churn(void *store)
{
    for (int i = 0; i < 200; i++) {
        struct blob blob;
        struct error error;
        if (!store_add(store, (char[]){(char)('a' + i % 5), '\0'}, STORE_COPY, &blob, &error))
            return NULL;
        char *path = store_path(store, &blob);
        const bool there = path && access(path, R_OK) == 0;
        free(path);
        store_unpin(store, &blob);
        if (!there)
            return NULL;
    }
    return store;
}

static void threads_never_evict_each_others_blobs(void **state)
{
    (void)state;
    struct store *store = blobs_open("store", STORE_CACHE, 100);
    for (uint32_t i = 0; i < 5; i++)
        blobs_write((char[]){(char)('a' + i), '\0'}, i, 100);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, store), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(each_method_gives_the_sha256),
        WORKSPACE_TEST(an_input_is_read_again_only_once_it_changes),
        WORKSPACE_TEST(a_cache_defers_to_a_copy_only_while_that_is_right),
        WORKSPACE_TEST(bad_files_are_named),
        WORKSPACE_TEST(a_cache_evicts_the_oldest_unpinned),
        WORKSPACE_TEST(a_sweep_spares_what_is_wanted_or_in_use),
        WORKSPACE_TEST(a_store_has_one_owner_and_one_format),
        WORKSPACE_TEST(threads_never_evict_each_others_blobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
