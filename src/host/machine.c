#include "host/machine.h"

#include "base/file.h"
#include "host/cgroup.h"
#include "host/process.h"

#include <assert.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROC_MAX_BYTES = 65536 };

uint32_t machine_read_mask(struct machine_mask *mask)
{
    cpu_set_t set[MACHINE_MAX_CPUS / CPU_SETSIZE] = {0};
    static_assert(sizeof set == sizeof mask->bits, "the same bits");
    sched_getaffinity(0, sizeof set, set);
    memcpy(mask->bits, set, sizeof set);
    return (uint32_t)CPU_COUNT_S(sizeof set, set);
}

uint32_t machine_cpus(void)
{
    struct machine_mask mask;
    const uint64_t allowed = machine_read_mask(&mask), quota = cgroup_cpus("");
    return (uint32_t)MAX(MIN(allowed, quota), 1);
}

uint32_t machine_count(enum machine_unit unit)
{
    struct machine_mask mask;
    if (unit == MACHINE_THREADS || !machine_read_mask(&mask))
        return machine_cpus();
    struct words seen = {0};
    for (size_t cpu = 0; cpu < MACHINE_MAX_CPUS; cpu++) {
        if (!(mask.bits[cpu / 64] >> cpu % 64 & 1))
            continue;
        char *path = alloc_format("/sys/devices/system/cpu/cpu%zu/topology/%s_siblings_list", cpu,
                                  unit == MACHINE_CORES ? "thread" : "core");
        struct buffer siblings = {0};
        file_read_all(path, PROC_MAX_BYTES, &siblings);
        if (!siblings.size || !words_contain(&seen, siblings.data))
            words_add(&seen, buffer_text(&siblings));
        buffer_free(&siblings);
        free(path);
    }
    const size_t count = seen.count;
    words_free(&seen);
    return (uint32_t)MIN(count, machine_cpus());
}

uint64_t machine_memory_bytes(void)
{
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t limit = cgroup_memory_bytes("");
    return MIN(installed, limit);
}

uint64_t machine_free_bytes(void)
{
    static const char label[] = "MemAvailable:";
    struct buffer text = {0};
    file_read_all("/proc/meminfo", PROC_MAX_BYTES, &text);
    const char *line = strstr(buffer_text(&text), label);
    const uint64_t bytes = line ? strtoull(line + strlen(label), NULL, 10) * 1024 : UINT64_MAX;
    buffer_free(&text);
    return bytes;
}

uint32_t machine_load(void)
{
    struct buffer text = {0};
    file_read_all("/proc/loadavg", PROC_MAX_BYTES, &text);
    char *cursor = buffer_text(&text);
    for (int averages = 0; averages < 3; averages++)
        strtod(cursor, &cursor);
    const uint32_t runnable = (uint32_t)strtoul(cursor, NULL, 10);
    buffer_free(&text);
    return runnable ? runnable - 1 : 0;
}

static bool is_shell(const char *path)
{
    static const char *const shells[] = {"ash",   "bash", "csh",  "dash",  "fish", "ksh",
                                         "ksh93", "lksh", "mksh", "pdksh", "posh", "rbash",
                                         "rzsh",  "sh",   "tcsh", "yash",  "zsh"};
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (strcmp(basename(path), shells[i]) == 0)
            return true;
    return false;
}

char *machine_calling_shell(void)
{
    const char *chosen = getenv("PARALLEL_SHELL");
    if (chosen && *chosen)
        return alloc_string(chosen);
    struct process process;
    for (pid_t pid = getppid(); pid > 0 && process_read(pid, &process); pid = process.parent) {
        /* The executable, since a script's process is named after the script. */
        char link[64];
        snprintf(link, sizeof link, "/proc/%d/exe", pid);
        char *path = realpath(link, NULL);
        if (path && is_shell(path))
            return path;
        free(path);
    }
    chosen = getenv("SHELL");
    return alloc_string(chosen && *chosen ? chosen : "/bin/sh");
}

const char *machine_shell_by_name(const char *path)
{
    const char *name = basename(path);
    const bool is_plain = !strcmp(name, "dash") || !strcmp(name, "ash") || !strcmp(name, "posh");
    return is_plain ? "/bin/sh" : name;
}

char *machine_find_program(const char *name)
{
    const char *rest = strchr(name, '/') ? "" : getenv("PATH");
    for (rest = rest ? rest : "/usr/bin:/bin"; rest;) {
        const int size = (int)strcspn(rest, ":");
        char *path = alloc_format("%.*s%s%s", size, rest, size ? "/" : "", name);
        struct stat status;
        if (path[0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return path;
        free(path);
        rest = rest[size] ? rest + size + 1 : NULL;
    }
    return NULL;
}

char *machine_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return alloc_string(name);
}
