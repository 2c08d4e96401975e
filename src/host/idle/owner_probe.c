#include "host/idle/owner_probe.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 8 << 20,
    /* Linux stamps a terminal at most this often, to hide the rhythm of typing. */
    TERMINAL_GRAIN_S = 8,
};

/* Empty if there is no such file. It lasts until the buffer's next use. */
static char *read_text(const char *directory, const char *name, struct buffer *text)
{
    char *path = alloc_format("%s/%s", directory, name);
    buffer_clear(text);
    file_read_all(path, FILE_MAX_BYTES, text);
    free(path);
    return buffer_text(text);
}

static glob_t find(const struct owner_probe *probe, const char *pattern)
{
    char *rooted = alloc_format("%s/%s", probe->root, pattern);
    glob_t found = {0};
    glob(rooted, GLOB_NOSORT | GLOB_BRACE, NULL, &found);
    free(rooted);
    return found;
}

/* Interrupts are left out, since our own traffic causes them, and so is a hypervisor's theft. */
static void look_at_cpu(struct owner_probe *probe, struct sight *sight, struct buffer *text)
{
    char *cursor = read_text(probe->root, "proc/stat", text);
    cursor += strcspn(cursor, " ");
    uint64_t busy = 0;
    for (int user_nice_system = 0; user_nice_system < 3; user_nice_system++)
        busy += strtoull(cursor, &cursor, 10);
    const uint64_t own = probe->own_usage.cpu_ticks;
    /* Our total falls when a process ends under the scan, or with nobody to wait for it. That look
     * says nothing new. */
    if (sight->span_ms && own >= probe->own_ticks) {
        const double ticks =
            (double)busy - (double)probe->busy_ticks - (double)(own - probe->own_ticks);
        probe->others_cores =
            MAX(ticks, 0) * 1000 / (double)sysconf(_SC_CLK_TCK) / (double)sight->span_ms;
    }
    probe->busy_ticks = busy;
    probe->own_ticks = own;
    sight->others_cores = probe->others_cores;
}

static void look_at_memory(struct owner_probe *probe, struct sight *sight, struct buffer *text)
{
    const char *sizes = read_text(probe->root, "proc/meminfo", text);
    const uint64_t total = text_number_after(sizes, "MemTotal:");
    if (total)
        sight->memory_used = 1 - (double)text_number_after(sizes, "MemAvailable:") / (double)total;
    const uint64_t stalled_us = text_number_after(
        strstr(read_text(probe->root, "proc/pressure/memory", text), "full"), "total=");
    if (sight->span_ms && stalled_us > probe->stalled_us)
        sight->memory_stalled =
            (double)(stalled_us - probe->stalled_us) / 1000 / (double)sight->span_ms;
    probe->stalled_us = stalled_us;
}

/* Input sets a terminal's time of access, and output does not. */
static bool is_terminal_used(const struct owner_probe *probe)
{
    glob_t terminals = find(probe, "dev/{pts/[0-9]*,tty[0-9]*}");
    const time_t now = time(NULL);
    bool used = false;
    for (size_t i = 0; i < terminals.gl_pathc && !used; i++) {
        struct stat status;
        used = stat(terminals.gl_pathv[i], &status) == 0 &&
               labs(now - status.st_atime) <= TERMINAL_GRAIN_S &&
               !own_usage_has_terminal(&probe->own_usage, status.st_rdev);
    }
    globfree(&terminals);
    return used;
}

/* Each report of a USB keyboard or mouse takes one request. Other HID devices, such as power
 * supplies, report by themselves, and have protocol 0. */
static uint64_t count_usb_inputs(const struct owner_probe *probe, struct buffer *text)
{
    glob_t interfaces = find(probe, "sys/bus/usb/drivers/usbhid/*:*");
    uint64_t count = 0;
    for (size_t i = 0; i < interfaces.gl_pathc; i++)
        if (text_number_after(read_text(interfaces.gl_pathv[i], "bInterfaceProtocol", text), ""))
            count += text_number_after(read_text(interfaces.gl_pathv[i], "../urbnum", text), "");
    globfree(&interfaces);
    return count;
}

/* Built-in ones have interrupts of their own: PS/2's, and one named after each I2C touchpad. */
static uint64_t count_built_in_inputs(const struct owner_probe *probe, struct buffer *text)
{
    struct words names = {0};
    words_add(&names, "i8042");
    glob_t pads = find(probe, "sys/bus/i2c/devices/i2c-*:*/*:*/input/*/mouse*");
    for (size_t i = 0; i < pads.gl_pathc; i++) {
        const char *name = strstr(pads.gl_pathv[i], "/i2c-") + strlen("/i2c-");
        words_adopt(&names, alloc_bytes(name, strcspn(name, "/")));
    }
    globfree(&pads);
    uint64_t count = 0;
    char *rest = read_text(probe->root, "proc/interrupts", text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strrchr(line, ' ');
        char *cursor = strchr(line, ':');
        if (!name || !cursor || !words_contain(&names, name + 1))
            continue;
        for (const char *before = cursor++; cursor != before;) {
            before = cursor;
            count += strtoull(before, &cursor, 10);
        }
    }
    words_free(&names);
    return count;
}

/* A wireless mouse has a battery too, whose scope is "Device". */
static bool is_on_battery(const struct owner_probe *probe, struct buffer *text)
{
    glob_t supplies = find(probe, "sys/class/power_supply/*");
    bool discharging = false;
    for (size_t i = 0; i < supplies.gl_pathc && !discharging; i++)
        discharging = !strstr(read_text(supplies.gl_pathv[i], "scope", text), "Device") &&
                      strstr(read_text(supplies.gl_pathv[i], "status", text), "Discharging");
    globfree(&supplies);
    return discharging;
}

struct sight owner_probe_look(struct owner_probe *probe, uint64_t now_ms)
{
    const unsigned watched = ~probe->ignored;
    struct sight sight = {.span_ms = probe->looked_ms ? now_ms - probe->looked_ms : 0};
    probe->looked_ms = now_ms;
    struct buffer text = {0};
    if (watched & (OWNER_PROBE_CPU | OWNER_PROBE_TERMINAL))
        own_usage_update(&probe->own_usage);
    if (watched & OWNER_PROBE_CPU)
        look_at_cpu(probe, &sight, &text);
    if (watched & OWNER_PROBE_MEMORY)
        look_at_memory(probe, &sight, &text);
    if (watched & OWNER_PROBE_DESKTOP) {
        const uint64_t inputs =
            count_usb_inputs(probe, &text) + count_built_in_inputs(probe, &text);
        sight.desktop = sight.span_ms && inputs != probe->inputs;
        probe->inputs = inputs;
    }
    sight.terminal = watched & OWNER_PROBE_TERMINAL && is_terminal_used(probe);
    sight.battery = watched & OWNER_PROBE_BATTERY && is_on_battery(probe, &text);
    buffer_free(&text);
    return sight;
}

void owner_probe_free(struct owner_probe *probe)
{
    own_usage_free(&probe->own_usage);
}
