#include "workspace.h"

#include "host/cgroup.h"

static void missing_files_and_max_mean_no_limit(void **state)
{
    assert_int_equal(cgroup_cpus(*state), UINT64_MAX);
    workspace_write("proc/self/cgroup", "nonsense\n1:cpu:/\n0::/job\n");
    workspace_write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    workspace_write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
    workspace_write("sys/fs/cgroup/job/memory.max", "max\n");
    assert_int_equal(cgroup_cpus(*state), UINT64_MAX);
    assert_int_equal(cgroup_memory_bytes(*state), UINT64_MAX);
}

static void a_quota_rounds_up_to_whole_cores(void **state)
{
    workspace_write("proc/self/cgroup", "0::/\n");
    workspace_write("sys/fs/cgroup/cpu.max", "1000 100000\n");
    assert_int_equal(cgroup_cpus(*state), 1);
    workspace_write("sys/fs/cgroup/cpu.max", "100000 50000\n");
    assert_int_equal(cgroup_cpus(*state), 2);
    workspace_write("sys/fs/cgroup/cpu.max", "100001 50000\n");
    assert_int_equal(cgroup_cpus(*state), 3);
}

static void what_is_left_counts_cached_files_as_free(void **state)
{
    workspace_write("proc/self/cgroup", "0::/job/step\n");
    assert_int_equal(cgroup_spare_bytes(*state), UINT64_MAX);
    workspace_write("sys/fs/cgroup/job/memory.max", "1000\n");
    workspace_write("sys/fs/cgroup/job/memory.stat", "anon 600\nfile 400\nshmem 100\nanon_thp 9\n");
    workspace_write("sys/fs/cgroup/job/step/memory.max", "500\n");
    workspace_write("sys/fs/cgroup/job/step/memory.stat", "anon 50\n");
    assert_int_equal(cgroup_spare_bytes(*state), 300);
    workspace_write("proc/self/cgroup", "4:memory:/old\n");
    workspace_write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "1000\n");
    workspace_write("sys/fs/cgroup/memory/old/memory.stat",
                    "rss 1\ntotal_rss 900\ntotal_shmem 200\n");
    assert_int_equal(cgroup_spare_bytes(*state), 0);
}

static void the_tightest_ancestor_decides(void **state)
{
    workspace_write("proc/self/cgroup", "0::/user/job:1\n");
    workspace_write("sys/fs/cgroup/user/cpu.max", "200000 100000\n");
    workspace_write("sys/fs/cgroup/user/memory.max", "9000000000\n");
    workspace_write("sys/fs/cgroup/user/job:1/cpu.max", "800000 100000\n");
    workspace_write("sys/fs/cgroup/user/job:1/memory.max", "5000000000\n");
    workspace_write("sys/fs/cgroup/user/other/cpu.max", "100000 100000\n");
    assert_int_equal(cgroup_cpus(*state), 2);
    assert_int_equal(cgroup_memory_bytes(*state), 5000000000);
}

static void version_one_has_a_group_for_each_controller(void **state)
{
    workspace_write("proc/self/cgroup", "3:cpuset:/set\n2:cpuacct,cpu:/job\n1:memory:/step\n");
    workspace_write("sys/fs/cgroup/cpu/set/cpu.cfs_quota_us", "1000\n");
    workspace_write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "300000\n");
    workspace_write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    workspace_write("sys/fs/cgroup/memory/step/memory.limit_in_bytes", "4096\n");
    assert_int_equal(cgroup_cpus(*state), 3);
    assert_int_equal(cgroup_memory_bytes(*state), 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(missing_files_and_max_mean_no_limit),
        WORKSPACE_TEST(a_quota_rounds_up_to_whole_cores),
        WORKSPACE_TEST(what_is_left_counts_cached_files_as_free),
        WORKSPACE_TEST(the_tightest_ancestor_decides),
        WORKSPACE_TEST(version_one_has_a_group_for_each_controller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
