#include "node/worker/build_inputs.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RULE_FILE "headers.d"
#define MAP_FILE "link.map"
#define RECORD_FILE "headers"

enum { LIST_MAX_BYTES = 256 << 20 };

/* Appends the path and the file's state, each with a NUL after it. */
static void add_stamp(const char *path, struct buffer *text)
{
    struct stat status;
    buffer_add(text, path, strlen(path) + 1);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        buffer_format(text, "%jd %jd.%ld", (intmax_t)status.st_size,
                      (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    buffer_add_byte(text, '\0');
}

/* The values of an option that is written as -Lvalue or -L value. */
static void list_values(const struct words *command, const char *option, struct words *values)
{
    for (size_t i = 0; i < command->count; i++) {
        if (!text_begins(command->items[i], option))
            continue;
        const char *joined = command->items[i] + strlen(option);
        words_add(values, *joined || i + 1 == command->count ? joined : command->items[i + 1]);
    }
}

void build_inputs_describe(const struct words *command, struct buffer *text)
{
    static const char *const searches[] = {"CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"};
    for (size_t i = 0; command->count && i < COUNT_OF(searches); i++) {
        const char *value = getenv(searches[i]);
        buffer_format(text, "%s%c", value ? value : "", '\0');
    }
    for (size_t i = 0; i < command->count; i++)
        if (i == 0 || command->items[i][0] == '/')
            add_stamp(command->items[i], text);
    struct words directories = {0}, libraries = {0};
    list_values(command, "-L", &directories);
    list_values(command, "-l", &libraries);
    for (size_t i = 0; i < directories.count; i++) {
        for (size_t k = 0; k < libraries.count; k++) {
            char *path = alloc_format("%s/lib%s.a", directories.items[i], libraries.items[k]);
            add_stamp(path, text);
            free(path);
        }
    }
    words_free(&directories);
    words_free(&libraries);
}

void build_inputs_add_words(const char *build, bool has_headers, struct words *command)
{
    words_add(command, "-Xlinker");
    words_adopt(command, alloc_format("-Map=%s/" MAP_FILE, build));
    if (!has_headers)
        return;
    words_add(command, "-MD");
    words_add(command, "-MF");
    words_adopt(command, alloc_format("%s/" RULE_FILE, build));
}

/* Reads one name of a rule for make, and returns what follows it. */
static const char *read_name(const char *at, struct buffer *name)
{
    for (; *at && *at != ' ' && *at != '\n'; at++) {
        at += (*at == '\\' && (at[1] == ' ' || at[1] == '#')) || (*at == '$' && at[1] == '$');
        buffer_add_byte(name, *at);
    }
    return at + (*at != '\0');
}

static bool read_list(const char *directory, const char *name, struct buffer *text)
{
    char *path = alloc_format("%s/%s", directory, name);
    const bool read = file_read_regular(path, LIST_MAX_BYTES, text) || errno == ENOENT;
    free(path);
    return read;
}

/* Every linker's map names what it took from a static library as /PATH/NAME.a(MEMBER). */
static bool stamp_libraries(const char *build, struct buffer *stamps)
{
    struct buffer map = {0};
    struct words seen = {0};
    const bool read = read_list(build, MAP_FILE, &map);
    char *rest = buffer_text(&map);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *path = strchr(line, '/');
        char *end = path ? strstr(path, ".a(") : NULL;
        if (!end)
            continue;
        end[strlen(".a")] = '\0';
        if (!words_contain(&seen, path) && !text_begins(path, build)) {
            words_add(&seen, path);
            add_stamp(path, stamps);
        }
    }
    words_free(&seen);
    buffer_free(&map);
    return read;
}

bool build_inputs_record(const char *build, const char *entry)
{
    struct buffer rule = {0}, name = {0}, stamps = {0};
    bool recorded = read_list(build, RULE_FILE, &rule) && stamp_libraries(build, &stamps);
    for (const char *at = buffer_text(&rule); *at; buffer_clear(&name)) {
        at = read_name(at, &name);
        if (buffer_text(&name)[0] == '/' && !text_begins(name.data, build))
            add_stamp(name.data, &stamps);
    }
    char *path = alloc_format("%s/" RECORD_FILE, entry);
    recorded = recorded && file_create(path, O_TRUNC, 0600, stamps.data, stamps.size);
    free(path);
    buffer_free(&stamps);
    buffer_free(&name);
    buffer_free(&rule);
    return recorded;
}

bool build_inputs_are_unchanged(const char *entry)
{
    struct buffer then = {0}, now = {0};
    bool unchanged = read_list(entry, RECORD_FILE, &then);
    const char *text = buffer_text(&then);
    while (unchanged && now.size < then.size) {
        const size_t start = now.size;
        add_stamp(text + start, &now);
        unchanged =
            now.size <= then.size && memcmp(now.data + start, text + start, now.size - start) == 0;
    }
    buffer_free(&then);
    buffer_free(&now);
    return unchanged;
}
