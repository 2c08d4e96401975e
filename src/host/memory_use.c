#include "host/memory_use.h"

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup.h"

#include <stdio.h>
#include <sys/param.h>

enum { PROC_MAX_BYTES = 1 << 20 };

static uint64_t bytes_after(struct buffer *text, const char *label)
{
    return text_number_after(buffer_text(text), label) * 1024;
}

void memory_use_read_machine(uint64_t limit_bytes, Wire__MemorySample *sample)
{
    struct buffer text = {0};
    file_read_all("/proc/meminfo", PROC_MAX_BYTES, &text);
    const uint64_t installed_bytes = bytes_after(&text, "MemTotal:");
    sample->total_bytes = MIN(installed_bytes, limit_bytes);
    sample->free_bytes = installed_bytes ? bytes_after(&text, "MemAvailable:") : UINT64_MAX;
    sample->spare_bytes = sample->free_bytes + bytes_after(&text, "SwapFree:");
    if (limit_bytes < installed_bytes) {
        const uint64_t spare_bytes = cgroup_spare_bytes("");
        sample->spare_bytes = MIN(sample->spare_bytes, spare_bytes);
    }
    buffer_free(&text);
}

uint64_t memory_use_count_kills(void)
{
    struct buffer text = {0};
    file_read_all("/proc/vmstat", PROC_MAX_BYTES, &text);
    const uint64_t count = text_number_after(buffer_text(&text), "\noom_kill ");
    buffer_free(&text);
    return count;
}

static uint64_t sum_fields(pid_t pid, const char *file, const char *const labels[3])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    struct buffer text = {0};
    file_read_all(path, PROC_MAX_BYTES, &text);
    uint64_t bytes = 0;
    for (size_t i = 0; i < 3; i++)
        bytes += bytes_after(&text, labels[i]);
    buffer_free(&text);
    return bytes;
}

/* Before Linux 5.3, and for a program that hides its memory, there is only the undivided figure. */
uint64_t memory_use_of_process(pid_t pid, bool divided)
{
    static const char *const parts[] = {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"};
    static const char *const wholes[] = {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"};
    const uint64_t bytes = divided ? sum_fields(pid, "smaps_rollup", parts) : 0;
    return bytes ? bytes : sum_fields(pid, "status", wholes);
}
