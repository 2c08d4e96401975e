/* What is written to a tree that stands in for the kernel's. */
#include "workspace.h"

#include "host/task_cgroup.h"

#include <sys/xattr.h>

#define GROUP "sys/fs/cgroup/muster.service"

static void make_group(const char *controllers, pid_t other)
{
    workspace_write("proc/self/cgroup", "1:name=systemd:/\n0::/muster.service\n");
    workspace_write(GROUP "/cgroup.controllers", controllers);
    char *processes = alloc_format("%d\n%d\n", other, getpid());
    workspace_write(GROUP "/cgroup.procs", processes);
    free(processes);
}

static void a_group_that_is_not_marked_is_left_alone(void **state)
{
    make_group("cpu memory\n", getpid());
    assert_null(task_cgroup_open_parent(*state, getpid()));
    assert_int_not_equal(access(GROUP "/node", F_OK), 0);
}

static void a_marked_group_is_divided_if_it_has_memory_and_no_other_program(void **state)
{
    make_group("cpu pids\n", getpid());
    if (setxattr(GROUP, "user.delegate", "1", 1, 0) != 0)
        skip(); /* the file system of /tmp has no attributes */
    assert_null(task_cgroup_open_parent(*state, getpid()));
    make_group("cpu memory\n", getppid());
    assert_null(task_cgroup_open_parent(*state, getpid()));
    assert_int_not_equal(access(GROUP "/node", F_OK), 0);

    make_group("cpu memory\n", getpid());
    char *parent = task_cgroup_open_parent(*state, getpid()), *pid = alloc_format("%d", getpid());
    assert_non_null(parent);
    workspace_expect(GROUP "/node/cgroup.procs", pid);
    workspace_expect(GROUP "/cgroup.subtree_control", "+memory");
    free(pid);
    free(parent);
}

static void a_task_gets_its_limit_and_only_a_kill_at_that_limit_counts(void **state)
{
    (void)state;
    workspace_write(GROUP "/task-7/cgroup.procs", "");
    int fd = task_cgroup_make(GROUP, 7, 5000);
    assert_true(fd >= 0);
    file_close(&fd);
    workspace_expect(GROUP "/task-7/memory.max", "5000");
    workspace_expect(GROUP "/task-7/memory.swap.max", "0");
    workspace_expect(GROUP "/task-7/memory.oom.group", "1");
    workspace_write(GROUP "/task-7/memory.events", "low 0\nmax 9\noom 0\noom_kill 1\n");
    assert_false(task_cgroup_end(GROUP, 7));
    workspace_write(GROUP "/task-7/memory.events", "low 0\nmax 9\noom 1\noom_kill 2\n");
    assert_true(task_cgroup_end(GROUP, 7));
}

static void a_sweep_spares_the_node_and_the_tasks_that_run(void **state)
{
    assert_true(file_make_directories(GROUP "/node", 0700));
    assert_true(file_make_directories(GROUP "/task-1", 0700));
    assert_true(file_make_directories(GROUP "/task-2", 0700));
    struct map running = {0};
    map_put(&running, 2, *state);
    task_cgroup_sweep(GROUP, &running);
    assert_int_equal(access(GROUP "/node", F_OK), 0);
    assert_int_not_equal(access(GROUP "/task-1", F_OK), 0);
    assert_int_equal(access(GROUP "/task-2", F_OK), 0);
    map_free(&running, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_group_that_is_not_marked_is_left_alone),
        WORKSPACE_TEST(a_marked_group_is_divided_if_it_has_memory_and_no_other_program),
        WORKSPACE_TEST(a_task_gets_its_limit_and_only_a_kill_at_that_limit_counts),
        WORKSPACE_TEST(a_sweep_spares_the_node_and_the_tasks_that_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
