/* A fixture: each test runs in an empty directory of its own. */
#pragma once

#include "unit.h"

#include "base/file.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORKSPACE_TEST(test) cmocka_unit_test_setup_teardown(test, workspace_enter, workspace_leave)

/* Makes writes past max_bytes in any file fail, as on a full disk. RLIM_INFINITY lifts it. */
static inline void workspace_limit_files(rlim_t max_bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = max_bytes < limit.rlim_max ? max_bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

/* *state is the directory's path. */
static inline int workspace_enter(void **state)
{
    char *path = alloc_string("/tmp/muster-test-XXXXXX");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int workspace_leave(void **state)
{
    const bool removed = chdir("/") == 0 && file_remove_tree(*state);
    free(*state);
    return removed ? 0 : -1;
}

static inline void workspace_write(const char *path, const char *text)
{
    char *parent = file_parent(path);
    assert_true(file_make_directories(parent, 0700));
    free(parent);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static inline void workspace_expect_bytes(const char *path, const char *bytes, size_t size)
{
    struct buffer contents = {0};
    assert_true(file_read_all(path, SIZE_MAX, &contents));
    assert_string_equal(buffer_text(&contents), bytes);
    assert_int_equal(contents.size, size);
    assert_memory_equal(contents.data, bytes, size);
    buffer_free(&contents);
}

static inline void workspace_expect(const char *path, const char *text)
{
    workspace_expect_bytes(path, text, strlen(text));
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}
