#include "workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum { NOBODY = 65534 };

/* Permissions do not bind root. */
static void become_ordinary(void)
{
    if (geteuid() == 0 && (chown(".", NOBODY, NOBODY) != 0 || seteuid(NOBODY) != 0))
        skip();
}

static void a_tree_goes_with_its_read_only_directories(void **state)
{
    (void)state;
    become_ordinary();
    workspace_write("room/read-only/shut/file", "");
    assert_int_equal(chmod("room/read-only/shut", 0), 0);
    assert_int_equal(chmod("room/read-only", 0500), 0);
    assert_true(file_remove_tree("room"));
    assert_int_equal(access("room", F_OK), -1);
    assert_int_equal(seteuid(getuid()), 0);
}

static void a_tree_that_cannot_go_is_emptied_and_the_cause_is_kept(void **state)
{
    (void)state;
    become_ordinary();
    workspace_write("parent/room/file", "");
    assert_int_equal(chmod("parent", 0500), 0);
    assert_false(file_remove_tree("parent/room"));
    assert_int_equal(errno, EACCES);
    assert_int_equal(access("parent/room/file", F_OK), -1);
    assert_int_equal(seteuid(getuid()), 0);
}

static void removal_follows_no_link_and_takes_what_is_missing(void **state)
{
    (void)state;
    workspace_write("kept/file", "text");
    workspace_write("room/file", "");
    assert_int_equal(symlink("../kept", "room/link"), 0);
    assert_int_equal(symlink("kept", "link"), 0);
    const char *const paths[] = {"room/file", "room", "link", "missing", ""};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_true(file_remove_tree(paths[i]));
        assert_int_equal(access(paths[i], F_OK), -1);
    }
    workspace_expect("kept/file", "text");
}

static void a_tree_goes_though_it_is_deeper_than_any_path(void **state)
{
    (void)state;
    char name[NAME_MAX + 1] = {0};
    memset(name, 'd', NAME_MAX);
    int fd = open(".", O_RDONLY);
    for (int depth = 0; depth < 120; depth++) {
        assert_int_equal(mkdirat(fd, name, 0700), 0);
        const int inner = openat(fd, name, O_RDONLY);
        close(fd);
        fd = inner;
    }
    close(fd);
    assert_true(file_remove_tree(name));
    assert_int_equal(access(name, F_OK), -1);
}

static void a_file_is_written_whole_or_the_cause_is_kept(void **state)
{
    (void)state;
    assert_true(file_create("file", O_EXCL, 0600, "first", 5));
    assert_false(file_create("file", O_EXCL, 0600, "", 0));
    assert_int_equal(errno, EEXIST);
    assert_true(file_create("file", O_TRUNC, 0600, "two", 3));
    workspace_expect("file", "two");
    workspace_limit_files(2);
    const bool written = file_create("file", O_TRUNC, 0600, "three", 5);
    const int cause = errno;
    workspace_limit_files(RLIM_INFINITY);
    assert_false(written);
    assert_int_equal(cause, EFBIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_tree_goes_with_its_read_only_directories),
        WORKSPACE_TEST(a_tree_that_cannot_go_is_emptied_and_the_cause_is_kept),
        WORKSPACE_TEST(removal_follows_no_link_and_takes_what_is_missing),
        WORKSPACE_TEST(a_tree_goes_though_it_is_deeper_than_any_path),
        WORKSPACE_TEST(a_file_is_written_whole_or_the_cause_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
