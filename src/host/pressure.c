#include "host/pressure.h"

#include "base/file.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/machine.h"
#include "host/process.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    TABLE_MAX_BYTES = 4 << 20,
    SAMPLE_MS = 1000,
    NAME_FIELD = 2,
    BUSY_FIELD = 12, /* milliseconds in which the disk had something to do */
};

static const char *skip_fields(const char *line, int count)
{
    for (line += strspn(line, " "); count > 0; count--) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    return line;
}

void pressure_update(struct pressure *pressure, const char *memory, const char *disks,
                     uint64_t now_ms)
{
    const uint64_t pages_in = text_number_after(memory, "pswpin ");
    const uint64_t pages_out = text_number_after(memory, "pswpout ");
    pressure->swaps =
        pressure->sampled_ms && pages_in > pressure->pages_in && pages_out > pressure->pages_out;
    pressure->pages_in = pages_in;
    pressure->pages_out = pages_out;
    uint64_t busiest_ms = 0;
    for (const char *line = disks, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *name = skip_fields(line, NAME_FIELD);
        char *spaced = alloc_format(" %.*s ", (int)strcspn(name, " \n"), name);
        const char *before = strstr(buffer_text(&pressure->disks), spaced);
        free(spaced);
        const uint64_t busy_ms = strtoull(skip_fields(line, BUSY_FIELD), NULL, 10);
        const uint64_t old_ms =
            before ? strtoull(skip_fields(before, BUSY_FIELD - NAME_FIELD), NULL, 10) : busy_ms;
        busiest_ms = MAX(busiest_ms, busy_ms - MIN(busy_ms, old_ms));
    }
    pressure->disk_percent =
        (uint32_t)MIN(100 * busiest_ms / MAX(now_ms - pressure->sampled_ms, 1), 100);
    pressure->sampled_ms = now_ms;
    buffer_clear(&pressure->disks);
    buffer_add_text(&pressure->disks, disks);
}

static void sample(struct pressure *pressure)
{
    struct buffer memory = {0}, disks = {0};
    file_read_all("/proc/vmstat", TABLE_MAX_BYTES, &memory);
    file_read_all("/proc/diskstats", TABLE_MAX_BYTES, &disks);
    pressure_update(pressure, buffer_text(&memory), buffer_text(&disks), clock_steady_ms());
    buffer_free(&memory);
    buffer_free(&disks);
}

bool pressure_is_over(struct pressure *pressure, const struct pressure_limits *limits)
{
    if (clock_steady_ms() >= pressure->sampled_ms + SAMPLE_MS)
        sample(pressure);
    return (limits->no_swap && pressure->swaps) ||
           (limits->io_percent && pressure->disk_percent >= limits->io_percent);
}

void pressure_free(struct pressure *pressure)
{
    buffer_free(&pressure->disks);
}

static int compare_ages(const void *left, const void *right)
{
    const struct process *one = left, *other = right;
    return one->start_ticks != other->start_ticks ? (one->start_ticks > other->start_ticks ? 1 : -1)
                                                  : one->pid - other->pid;
}

bool pressure_suspend(pid_t guardian, uint64_t reserve_bytes, bool has_stopped)
{
    const uint64_t free_bytes = machine_free_bytes();
    if (free_bytes / 2 >= reserve_bytes && !has_stopped)
        return false;
    struct process_table table = {0};
    const bool is_whole = process_table_read(&table);
    size_t count = 0;
    for (size_t i = 0; i < table.count; i++)
        if (table.items[i].parent == guardian && table.items[i].group == table.items[i].pid &&
            !table.items[i].zombie && getsid(table.items[i].pid) == getsid(guardian))
            table.items[count++] = table.items[i];
    if (count)
        qsort(table.items, count, sizeof *table.items, compare_ages);
    const double share = (double)free_bytes / (double)reserve_bytes - 1;
    has_stopped = has_stopped && !is_whole;
    for (size_t i = 0; i < count; i++) {
        const bool stops = i > 0 && (double)(i + 1) > share * (double)count;
        kill(-table.items[i].pid, stops ? SIGSTOP : SIGCONT);
        has_stopped = has_stopped || stops;
    }
    process_table_free(&table);
    return has_stopped;
}
