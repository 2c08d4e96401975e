/* Fixtures for the tests of the store. */
#pragma once

#include "workspace.h"

#include "store/store.h"

#include <dirent.h>

static inline struct store *blobs_open(const char *directory, enum store_kind kind,
                                       uint64_t max_bytes)
{
    struct error error = {0};
    struct store *store = store_open(directory, kind, max_bytes, &error);
    assert_string_equal(error.text, "");
    return store;
}

/* Letters that depend on the seed and the position. The caller frees them. */
static inline char *blobs_text(uint32_t seed, size_t size)
{
    char *text = alloc_zeroed(size + 1, 1);
    for (size_t i = 0; i < size; i++) {
        seed = seed * 1664525 + 1013904223;
        text[i] = (char)('a' + (seed >> 8) % 26);
    }
    return text;
}

static inline void blobs_write(const char *path, uint32_t seed, size_t size)
{
    char *text = blobs_text(seed, size);
    workspace_write(path, text);
    free(text);
}

static inline void blobs_expect(const char *path, uint32_t seed, size_t size)
{
    char *text = blobs_text(seed, size);
    workspace_expect(path, text);
    free(text);
}

/* The blob is pinned. */
static inline struct blob blobs_add(struct store *store, uint32_t seed, size_t size)
{
    struct blob blob;
    struct error error;
    blobs_write("spool", seed, size);
    assert_true(store_add(store, "spool", STORE_MOVE, &blob, &error));
    return blob;
}

static inline void blobs_expect_held(struct store *store, const struct blob *blob, uint32_t seed)
{
    assert_true(store_has(store, blob));
    char *path = store_path(store, blob);
    blobs_expect(path, seed, blob->size);
    free(path);
}

static inline size_t blobs_count_files(const char *path)
{
    DIR *directory = opendir(path);
    size_t count = 0;
    while (directory && readdir(directory))
        count++;
    assert_true(directory && closedir(directory) == 0);
    return count - 2;
}
