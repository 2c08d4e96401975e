#include "host/cgroup.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { FILE_MAX_BYTES = 65536 };

/* "max", a negative number and a missing file all mean no limit. */
static uint64_t read_number(const char *directory, const char *name, bool second)
{
    char *path = alloc_format("%s/%s", directory, name);
    struct buffer text = {0};
    file_read_all(path, FILE_MAX_BYTES, &text);
    const char *word = buffer_text(&text);
    const long long number = strtoll(second ? word + strcspn(word, " ") : word, NULL, 10);
    buffer_free(&text);
    free(path);
    return number > 0 ? (uint64_t)number : UINT64_MAX;
}

static uint64_t cpus_of(const char *directory, bool unified)
{
    const uint64_t quota = read_number(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", false);
    if (quota == UINT64_MAX)
        return quota;
    return (quota - 1) /
               read_number(directory, unified ? "cpu.max" : "cpu.cfs_period_us", unified) +
           1;
}

static uint64_t memory_of(const char *directory, bool unified)
{
    return read_number(directory, unified ? "memory.max" : "memory.limit_in_bytes", false);
}

static uint64_t spare_of(const char *directory, bool unified)
{
    const uint64_t limit = memory_of(directory, unified);
    if (limit > INT64_MAX / 2) /* as version 1 spells no limit */
        return UINT64_MAX;
    char *path = alloc_format("%s/memory.stat", directory);
    struct buffer text = {0};
    buffer_add_byte(&text, '\n');
    file_read_all(path, FILE_MAX_BYTES, &text);
    const uint64_t used = text_number_after(text.data, unified ? "\nanon " : "\ntotal_rss ") +
                          text_number_after(text.data, unified ? "\nshmem " : "\ntotal_shmem ");
    buffer_free(&text);
    free(path);
    return limit - MIN(used, limit);
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static uint64_t tightest(const char *root, const char *controller,
                         uint64_t (*limit_of)(const char *directory, bool unified))
{
    char *path = alloc_format("%s/proc/self/cgroup", root);
    struct buffer text = {0};
    file_read_all(path, FILE_MAX_BYTES, &text);
    uint64_t limit = UINT64_MAX;
    char *lines = buffer_text(&text);
    for (char *group; (group = strsep(&lines, "\n"));) {
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        const bool unified = group && !*controllers;
        if (!group || !(unified || lists(controllers, controller)))
            continue;
        for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
            *slash = '\0';
            char *directory =
                alloc_format("%s/sys/fs/cgroup/%s%s", root, unified ? "" : controller, group);
            const uint64_t here = limit_of(directory, unified);
            limit = MIN(limit, here);
            free(directory);
        }
    }
    buffer_free(&text);
    free(path);
    return limit;
}

uint64_t cgroup_cpus(const char *root)
{
    return tightest(root, "cpu", cpus_of);
}

uint64_t cgroup_memory_bytes(const char *root)
{
    return tightest(root, "memory", memory_of);
}

uint64_t cgroup_spare_bytes(const char *root)
{
    return tightest(root, "memory", spare_of);
}
