/* The variables that a task's thread keeps from one start to the next. */
#include "host/guardian/spawn.h"

#include "base/file.h"
#include "host/kernel/descriptor.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* Gives the value of CODE that a task of that job sees, when the job's file says variable. */
static int code_seen(struct spawn_variables *kept, const char *path, uint64_t job_mark,
                     const char *variable)
{
    assert_true(file_create(path, O_TRUNC, 0600, variable, strlen(variable) + 1));
    Wire__Order order = WIRE__ORDER__INIT;
    order.shell = "/bin/sh";
    order.command = "exit $CODE";
    order.environment_path = (char *)path;
    order.job_mark = job_mark;
    struct spawn spawn = {&order, "MARKER=1", .descriptors = {-1, -1, -1, -1}, .kept = kept};
    struct error error;
    assert_true(spawn_start(&spawn, &error));
    int status = 0;
    assert_int_equal(waitpid(spawn.pid, &status, 0), spawn.pid);
    return WEXITSTATUS(status);
}

static void variables_are_kept_only_for_the_same_marked_job(void **state)
{
    (void)state;
    const int fd = descriptor_in_memory("environment");
    assert_true(fd >= 0);
    char *path = alloc_string(descriptor_shared_path(fd).text);
    struct spawn_variables kept = {0};
    assert_int_equal(code_seen(&kept, path, 1, "CODE=10"), 10);
    assert_int_equal(code_seen(&kept, path, 1, "CODE=11"), 10);
    assert_int_equal(code_seen(&kept, path, 2, "CODE=12"), 12);
    assert_int_equal(code_seen(&kept, path, 0, "CODE=13"), 13);
    assert_int_equal(code_seen(&kept, path, 0, "CODE=14"), 14);
    assert_int_equal(code_seen(&kept, path, 2, "CODE=15"), 15);
    buffer_free(&kept.text);
    free(path);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_are_kept_only_for_the_same_marked_job)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
