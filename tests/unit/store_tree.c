#include "blobs.h"

#include "store/catalog.h"
#include "store/export.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

struct fixture {
    void *workspace;
    struct store *store;
    struct tree tree;
    struct error error;
};

static int set_up(void **state)
{
    struct fixture *f = *state = alloc_zeroed(1, sizeof *f);
    assert_int_equal(workspace_enter(&f->workspace), 0);
    f->store = blobs_open("store", STORE_CACHE, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    tree_release(f->store, &f->tree);
    store_close(f->store);
    const int result = workspace_leave(&f->workspace);
    free(f);
    return result;
}

static bool pack(struct fixture *f, const char *name, enum tree_source source)
{
    return tree_pack(f->store, "in", name, source, &f->tree, &f->error);
}

static bool unpack(struct fixture *f, const char *directory, enum tree_target target)
{
    return tree_unpack(f->store, f->tree.files, f->tree.count, directory, target, &f->error);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static void every_name_is_staged_inside(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a/b", "a/b"},     {"./a//b/", "a/b"},     {"a/./b/c", "b/c"}, {"/a/./b/./c", "b/c"},
        {"../a", "_up_/a"}, {"/a/b", "_root_/a/b"}, {".", "."},         {"a/./", "."},
        {"..a", "..a"},     {"a/./../b", "_up_/b"}, {"/", "_root_"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *staged = tree_staged_name(cases[i][0]);
        assert_string_equal(staged, cases[i][1]);
        free(staged);
    }
}

static void a_directory_arrives_with_its_modes(void **state)
{
    struct fixture *f = *state;
    workspace_write("in/a/d/sub/run", "program");
    workspace_write("in/a/d/empty", "");
    workspace_write("beside", "linked");
    assert_int_equal(chmod("in/a/d/sub/run", 04751), 0);
    assert_int_equal(mkdir("in/a/d/hollow", 0700), 0);
    assert_int_equal(symlink("../../../beside", "in/a/d/link"), 0);
    assert_true(pack(f, "a/./d", TREE_INPUT));
    assert_true(pack(f, "../beside", TREE_INPUT_REFERENCE));
    assert_true(unpack(f, "out", TREE_USER));
    workspace_expect("out/d/sub/run", "program");
    workspace_expect("out/d/empty", "");
    workspace_expect("out/d/link", "linked");
    workspace_expect("out/_up_/beside", "linked");
    assert_int_equal(status_of("out/d/sub/run").st_mode, S_IFREG | 0751);
    assert_int_equal(status_of("out/d/link").st_nlink, 1);
    assert_int_equal(blobs_count_files("out/d/hollow"), 0);
    assert_int_equal(blobs_count_files("out/d"), 4);
}

static void what_cannot_travel_is_named(void **state)
{
    struct fixture *f = *state;
    workspace_write("in/d/file", "x");
    assert_int_equal(symlink(".", "in/d/loop"), 0);
    assert_int_equal(mkfifo("in/pipe", 0600), 0);
    static const struct {
        enum tree_source source;
        const char *name, *complaint;
    } cases[] = {
        {TREE_INPUT, "absent", "absent: No such file"},
        {TREE_INPUT, "", "empty"},
        {TREE_INPUT, "pipe", "pipe: it is neither"},
        {TREE_INPUT, "d", "d/loop: it leads back"},
        {TREE_RETURNED, "d", "d/loop: it is a symbolic link"},
        {TREE_RETURNED, "d/loop/", "d/loop/: it is a symbolic link"},
        {TREE_RETURNED, "d/loop/./file", "d/loop/./file: it is a symbolic link, or lies behind"},
        {TREE_RETURNED, "../in/./d/file", "holds \"..\""},
        {TREE_RETURNED, "/d/file", "absolute"},
    };
    assert_true(pack(f, "d/file", TREE_RETURNED));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(pack(f, cases[i].name, cases[i].source));
        assert_contains(f->error.text, cases[i].complaint);
        assert_int_equal(f->tree.count, 1);
    }
}

static bool unpack_as(struct fixture *f, const char *name)
{
    Wire__File file = *f->tree.files[0];
    file.name = proto_borrow(name);
    return tree_unpack(f->store, (Wire__File *[]){&file}, 1, "out", TREE_USER, &f->error);
}

static void nothing_is_written_outside(void **state)
{
    struct fixture *f = *state;
    workspace_write("in/file", "new");
    workspace_write("outside/file", "old");
    assert_true(pack(f, "file", TREE_INPUT) && unpack(f, "out", TREE_USER));
    assert_int_equal(symlink("../outside", "out/door"), 0);
    assert_int_equal(symlink("../outside/file", "out/link"), 0);
    char *absolute = alloc_format("%s/outside/file", (char *)f->workspace);
    struct buffer deep = {0};
    for (int i = 0; i <= TREE_MAX_DEPTH; i++)
        buffer_add_text(&deep, i ? "/d" : "d");
    const char *const names[] = {"../outside/file", absolute, "door/file", "", ".", "a/",
                                 deep.data};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_false(unpack_as(f, names[i]));
    assert_contains(f->error.text, "at most 128 levels");
    assert_true(unpack_as(f, "link"));
    workspace_expect("out/link", "new");
    workspace_expect("outside/file", "old");
    assert_int_equal(blobs_count_files("out"), 3);
    f->tree.files[0]->blob->hash.len--;
    assert_false(unpack_as(f, "short"));
    f->tree.files[0]->blob->hash.len++;
    assert_contains(f->error.text, "malformed");
    buffer_free(&deep);
    free(absolute);
}

static void a_file_is_replaced_whole_or_not_at_all(void **state)
{
    struct fixture *f = *state;
    blobs_write("in/file", 1, 5000);
    workspace_write("out/file", "old");
    const ino_t old_inode = status_of("out/file").st_ino;
    assert_true(pack(f, "file", TREE_RETURNED));
    workspace_limit_files(1000);
    const bool unpacked = unpack(f, "out", TREE_USER);
    workspace_limit_files(RLIM_INFINITY);
    assert_false(unpacked);
    assert_contains(f->error.text, "out/file: File too large");
    workspace_expect("out/file", "old");
    assert_int_equal(blobs_count_files("out"), 1);
    /* A new inode is what spares a program that is running. */
    assert_true(unpack(f, "out", TREE_USER));
    assert_int_not_equal(status_of("out/file").st_ino, old_inode);
}

static void a_changed_reference_is_never_unpacked(void **state)
{
    struct fixture *f = *state;
    workspace_write("in/file", "one");
    assert_true(pack(f, "file", TREE_INPUT_REFERENCE));
    workspace_write("in/file", "two");
    assert_false(unpack(f, "out", TREE_USER));
    assert_contains(f->error.text, "has changed");
    assert_int_equal(blobs_count_files("out"), 0);
}

/* A task's directory, which the caller frees. */
static char *start_task(struct fixture *f)
{
    char *room = store_scratch_pattern(f->store);
    assert_true(mkdtemp(room) && unpack(f, room, TREE_PRIVATE));
    assert_int_equal(chdir(room), 0);
    blobs_expect("data", 1, EXPORT_LARGE_BYTES);
    assert_int_equal(status_of("data").st_nlink, 1);
    return room;
}

static void end_task(struct fixture *f, char *room)
{
    assert_int_equal(chdir(f->workspace), 0);
    store_reclaim(f->store, room);
    assert_int_equal(access(room, F_OK), -1);
    free(room);
}

/* At once, and with no trace but the time of the last change. */
static void spoil_by_writing(void)
{
    const struct stat before = status_of("data");
    const int fd = open("data", O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(fd, "!", 1), 1);
    assert_int_equal(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
    close(fd);
}

static void spoil_by_mapping(void)
{
    const int fd = open("data", O_RDWR | O_CLOEXEC);
    volatile char *bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(bytes, MAP_FAILED);
    bytes[0] = (char)(bytes[0] + 1);
    munmap((void *)bytes, 1);
    close(fd);
}

static void no_task_reads_what_another_wrote_to_a_large_input(void **state)
{
    struct fixture *f = *state;
    blobs_write("in/data", 1, EXPORT_LARGE_BYTES);
    assert_true(pack(f, ".", TREE_INPUT));
    char *running = start_task(f);
    for (int i = 0; i < 6; i++) {
        char *room = start_task(f);
        (i % 2 ? spoil_by_mapping : spoil_by_writing)();
        end_task(f, room);
    }
    assert_int_equal(chdir(running), 0);
    blobs_expect("data", 1, EXPORT_LARGE_BYTES);
    end_task(f, running);
}

static void a_blob_that_this_node_added_is_never_lent_itself(void **state)
{
    struct fixture *f = *state;
    blobs_write("in/data", 1, EXPORT_LARGE_BYTES);
    assert_true(pack(f, "data", TREE_INPUT));
    struct blob blob;
    assert_true(blob_from_wire(&blob, f->tree.files[0]->blob));
    catalog_note_fetched(f->store, &blob);
    char *room = start_task(f);
    spoil_by_writing();
    end_task(f, room);
    blobs_expect_held(f->store, &blob, 1);
}

enum { MANY = 200, SMALL_BYTES = 100 };

static void pack_many(struct fixture *f)
{
    assert_true(file_make_directories("in/many", 0700));
    for (uint32_t i = 0; i < MANY; i++) {
        char *path = alloc_format("in/many/%u", i);
        blobs_write(path, i / 2, SMALL_BYTES); /* in pairs, of which one is a program */
        assert_int_equal(chmod(path, i % 2 ? 0700 : 0600), 0);
        free(path);
    }
    blobs_write("in/many/data", MANY, SMALL_BYTES);
    assert_true(pack(f, "many", TREE_INPUT));
}

/* Enters a task's copy of that directory, which must be as it was packed. */
static char *start_task_with_many(struct fixture *f)
{
    char *room = store_scratch_pattern(f->store);
    assert_true(mkdtemp(room) && unpack(f, room, TREE_PRIVATE));
    assert_true(blobs_count_files(room) == 1 && chdir(room) == 0 && chdir("many") == 0);
    assert_int_equal(blobs_count_files("."), MANY + 1);
    for (uint32_t i = 0; i < MANY; i++) {
        char *name = alloc_format("%u", i);
        blobs_expect(name, i / 2, SMALL_BYTES);
        assert_int_equal(status_of(name).st_mode, S_IFREG | (i % 2 ? 0700 : 0600));
        assert_int_equal(status_of(name).st_nlink, 1);
        free(name);
    }
    blobs_expect("data", MANY, SMALL_BYTES);
    assert_int_equal(status_of("data").st_nlink, 1);
    return room;
}

static void an_unchanged_small_file_goes_to_one_later_task(void **state)
{
    struct fixture *f = *state;
    pack_many(f);
    char *room = start_task_with_many(f);
    /* It keeps a new file from getting the same number, and is no use of the file. */
    const int fd = open("data", O_PATH | O_CLOEXEC);
    const ino_t inode = status_of("data").st_ino;
    end_task(f, room);
    room = start_task_with_many(f);
    assert_int_equal(status_of("data").st_ino == inode, f->store->exact_stamps);
    char *beside = start_task_with_many(f);
    assert_int_not_equal(status_of("data").st_ino, inode);
    end_task(f, beside);
    end_task(f, room);
    close(fd);
    tree_release(f->store, &f->tree);
    store_drop_spares(f->store);
    assert_int_equal(blobs_count_files("store/work"), 0);
}

static void spoil_by_rearranging(void)
{
    assert_true(unlink("0") == 0 && rename("2", "4") == 0 && link("6", "added") == 0);
    assert_true(chmod("8", 0) == 0 && link("10", "../../../../kept") == 0);
    assert_true(unlink("12") == 0 && symlink("14", "12") == 0);
    assert_true(unlink("16") == 0 && mkdir("16", 0700) == 0);
    workspace_write("../output", "new");
}

static void spoil_by_closing_the_directory(void)
{
    assert_int_equal(chmod(".", 0), 0);
}

static void spoil_by_moving_the_directory_out(void)
{
    assert_true(chdir("..") == 0 && rename("many", "../../../moved") == 0);
    assert_int_equal(symlink("../../../moved", "many"), 0);
}

static void no_task_finds_what_another_did_to_small_inputs(void **state)
{
    struct fixture *f = *state;
    void (*const spoilers[])(void) = {spoil_by_writing, spoil_by_mapping, spoil_by_rearranging,
                                      spoil_by_closing_the_directory,
                                      spoil_by_moving_the_directory_out};
    pack_many(f);
    for (size_t i = 0; i < COUNT_OF(spoilers); i++) {
        char *room = start_task_with_many(f);
        spoilers[i]();
        end_task(f, room);
    }
    end_task(f, start_task_with_many(f));
    assert_int_equal(blobs_count_files("moved"), MANY + 1);
}

static void what_outlives_a_task_cannot_reach_the_next(void **state)
{
    struct fixture *f = *state;
    pack_many(f);
    char *room = start_task_with_many(f);
    const int directory = open(".", O_RDONLY | O_CLOEXEC);
    const int writer = open("data", O_WRONLY | O_CLOEXEC);
    const int reader = open("0", O_RDONLY | O_CLOEXEC);
    end_task(f, room);
    const int late_writer = openat(directory, "2", O_WRONLY | O_CLOEXEC);
    assert_true(late_writer < 0 || (write(late_writer, "!", 1) == 1 && close(late_writer) == 0));

    room = start_task_with_many(f);
    assert_true(write(writer, "!", 1) == 1 && fchmod(reader, 0) == 0);
    assert_int_equal(openat(directory, "4", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), -1);
    blobs_expect("data", MANY, SMALL_BYTES);
    assert_true(status_of("0").st_mode & status_of("1").st_mode & S_IRUSR);
    end_task(f, room);
    close(reader);
    close(writer);
    close(directory);
}

static void the_files_of_a_tree_that_nobody_wants_make_way(void **state)
{
    struct fixture *f = *state;
    pack_many(f);
    end_task(f, start_task_with_many(f));
    tree_release(f->store, &f->tree);
    blobs_write("in/data", 1, EXPORT_LARGE_BYTES);
    assert_true(pack(f, "data", TREE_INPUT));
    char *room = start_task(f);
    assert_int_equal(blobs_count_files(".."), 1);
    end_task(f, room);
}

static void a_directory_that_is_packed_again_shows_each_edit(void **state)
{
    struct fixture *f = *state;
    assert_true(file_make_directories("in/one", 0700));
    workspace_write("in/one/file", "old");
    while (!f->store->memos.count) /* until its date is safely in the past */
        assert_true(pack(f, "one", TREE_INPUT_REFERENCE));
    tree_release(f->store, &f->tree);
    const struct stat before = status_of("in/one/file");
    workspace_write("in/one/file", "new");
    const struct timespec dates[] = {before.st_atim, before.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, "in/one/file", dates, 0), 0);
    workspace_write("in/one/added", "more");
    assert_true(rename("in/one", "in/two") == 0 && symlink("two", "in/one") == 0);
    assert_true(pack(f, "one", TREE_INPUT_REFERENCE) && unlink("in/one") == 0);
    assert_true(unpack(f, "out", TREE_USER));
    workspace_expect("out/one/file", "new");
    workspace_expect("out/one/added", "more");
}

/* A worker would otherwise grow with every task that returns a file. */
static void returned_files_leave_no_memo(void **state)
{
    struct fixture *f = *state;
    assert_true(file_make_directories("in", 0700));
    workspace_write("in/input", "one");
    workspace_write("in/returned", "two");
    workspace_write("in/later", "three");
    while (!f->store->memos.count) /* until all three dates are safely in the past */
        assert_true(pack(f, "later", TREE_INPUT));
    assert_true(pack(f, "returned", TREE_RETURNED) && pack(f, "input", TREE_INPUT));
    assert_int_equal(f->store->memos.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_name_is_staged_inside),
        TREE_TEST(a_directory_arrives_with_its_modes),
        TREE_TEST(what_cannot_travel_is_named),
        TREE_TEST(nothing_is_written_outside),
        TREE_TEST(a_file_is_replaced_whole_or_not_at_all),
        TREE_TEST(a_changed_reference_is_never_unpacked),
        TREE_TEST(no_task_reads_what_another_wrote_to_a_large_input),
        TREE_TEST(a_blob_that_this_node_added_is_never_lent_itself),
        TREE_TEST(an_unchanged_small_file_goes_to_one_later_task),
        TREE_TEST(no_task_finds_what_another_did_to_small_inputs),
        TREE_TEST(what_outlives_a_task_cannot_reach_the_next),
        TREE_TEST(the_files_of_a_tree_that_nobody_wants_make_way),
        TREE_TEST(a_directory_that_is_packed_again_shows_each_edit),
        TREE_TEST(returned_files_leave_no_memo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
