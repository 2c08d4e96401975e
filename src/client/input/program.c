#include "client/input/program.h"

#include "base/file.h"
#include "base/text.h"
#include "job/toolchain.h"
#include "store/blob.h"
#include "store/name.h"
#include "wire/proto.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* An absolute path without "." and "..". The caller frees it. */
static char *join(const char *directory, const char *name)
{
    char *joined = alloc_format("%s/%s", directory, name);
    struct buffer path = {0};
    const char *rest = joined;
    for (char *part; (part = name_next(&rest)); free(part)) {
        if (strcmp(part, "..") != 0)
            buffer_format(&path, "/%s", part);
        else if (path.size)
            buffer_resize(&path, (size_t)(strrchr(path.data, '/') - path.data));
    }
    free(joined);
    return buffer_take(&path);
}

static void add_file(Wire__Program *program, const struct blob *blob)
{
    Wire__Blob wire = blob_to_wire(blob);
    Wire__File file = WIRE__FILE__INIT;
    file.blob = &wire;
    program->files = alloc_resize(program->files, program->n_files + 1, sizeof(Wire__File *));
    program->files[program->n_files++] = proto_copy(&file);
}

/* The name in `#include "NAME"`, or NULL. The line is cut behind it. */
static const char *included_by(char *line)
{
    line += strspn(line, " \t\xEF\xBB\xBF"); /* and a byte order mark */
    if (*line++ != '#')
        return NULL;
    line += strspn(line, " \t");
    if (!text_begins(line, "include"))
        return NULL;
    line += strlen("include");
    line += strspn(line, " \t");
    return *line++ == '"' && *line != '/' ? strsep(&line, "\"") : NULL;
}

/* A header that is not here may be the system's, or behind an #if, so it is left to the compiler.
 */
static void add_headers(const char *path, char *text, struct words *origins)
{
    char *directory = file_parent(path);
    for (char *line; origins->count <= PROGRAM_MAX_FILES && (line = strsep(&text, "\r\n"));) {
        const char *name = included_by(line);
        char *header = name ? join(directory, name) : NULL;
        if (header && !words_contain(origins, header) && is_regular(header))
            words_add(origins, header);
        free(header);
    }
    free(directory);
}

static bool links_library(const Wire__Program *program)
{
    for (size_t i = 0; i < program->n_flags; i++)
        if (strcmp(program->flags[i], "-lmuster") == 0 || strstr(program->flags[i], "libmuster."))
            return true;
    return false;
}

static bool read_source(Wire__Program *program, struct words *origins, struct words *abilities,
                        struct error *error)
{
    const char *path = origins->items[program->n_files];
    struct buffer text = {0};
    bool valid = file_read_all(path, PROGRAM_MAX_SOURCE_BYTES, &text) ||
                 fail_errno(error, "--source: cannot read %s", path);
    char *code = buffer_text(&text);
    if (valid && (text_begins(code, "\xFF\xFE") || text_begins(code, "\xFE\xFF")))
        valid = fail(error, "--source: %s is in UTF-16; save it as UTF-8", path);
    if (valid) {
        const struct blob blob = blob_of_bytes(code, text.size);
        add_file(program, &blob);
        static const char offer[] = "muster_offer";
        if (memmem(code, text.size, offer, strlen(offer)) && !links_library(program))
            program->offers = true;
        toolchain_list_needs(program->kind, code, text.size, abilities);
        if (program->kind == WIRE__PROGRAM__KIND__C)
            add_headers(path, code, origins);
    }
    buffer_free(&text);
    return valid && (origins->count <= PROGRAM_MAX_FILES ||
                     fail(error, "--source: %s and its headers pass the limit of %d files",
                          program->typed, PROGRAM_MAX_FILES));
}

static bool check_executable(const char *path, const char *head, size_t size, struct error *error)
{
    const bool elf = size >= sizeof(Elf32_Ehdr) && memcmp(head, ELFMAG, SELFMAG) == 0;
    const size_t type = offsetof(Elf32_Ehdr, e_type) + (head[EI_DATA] == ELFDATA2MSB);
    const char *line_end = memchr(head, '\n', size);
    if (elf)
        return head[type] == ET_EXEC || head[type] == ET_DYN ||
               fail(error, "--source: %s is an object file; link it first", path);
    if (strncmp(head, "#!", 2) != 0)
        return fail(error,
                    "--source: %s is not C (.c), LLVM IR (.ll, .bc), an ELF executable or a "
                    "script that starts with #!",
                    path);
    return !line_end || line_end[-1] != '\r' ||
           fail(error, "--source: the #! line of %s ends in CR LF; save it with LF", path);
}

static bool read_executable(Wire__Program *program, struct words *abilities, struct error *error)
{
    char head[256] = {0};
    const int fd = open(program->typed, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? -1 : pread(fd, head, sizeof head, 0);
    struct blob blob;
    const bool valid = (size >= 0 && blob_of_file(fd, &blob))
                           ? check_executable(program->typed, head, (size_t)size, error)
                           : fail_errno(error, "--source: cannot read %s", program->typed);
    if (fd >= 0)
        close(fd);
    if (valid) {
        add_file(program, &blob);
        toolchain_list_needs(program->kind, head, (size_t)size, abilities);
    }
    return valid;
}

/* From the nearest directory that holds them all, so that a moved project is not built again. */
static void name_files(Wire__Program *program)
{
    const char *first = program->origins[0];
    size_t shared = (size_t)(strrchr(first, '/') - first) + 1;
    for (size_t i = 1; i < program->n_files; i++)
        while (strncmp(first, program->origins[i], shared) != 0 || first[shared - 1] != '/')
            shared--;
    for (size_t i = 0; i < program->n_files; i++)
        program->files[i]->name = alloc_string(program->origins[i] + shared);
}

static bool name_program(Wire__Program *program, struct error *error)
{
    const char *base = basename(program->typed);
    const char *dot = strrchr(base, '.');
    if (dot && strcmp(dot, ".c") == 0)
        program->kind = WIRE__PROGRAM__KIND__C;
    else if (dot && (strcmp(dot, ".ll") == 0 || strcmp(dot, ".bc") == 0))
        program->kind = WIRE__PROGRAM__KIND__LLVM_IR;
    else
        dot = base + strlen(base);
    program->name = alloc_bytes(base, (size_t)(dot - base));
    bool plain = program->name[strspn(program->name, ".")];
    for (const char *at = program->name; *at; at++)
        plain = plain && (!isascii(*at) || isalnum(*at) || strchr("._+-", *at));
    return plain || fail(error,
                         "--source: commands must spell the name of %s, so it may have only "
                         "letters, digits and . _ + -",
                         program->typed);
}

static bool read_files(Wire__Program *program, struct words *abilities, struct error *error)
{
    if (access(program->typed, R_OK) != 0)
        return fail_errno(error, "--source: cannot read %s", program->typed);
    if (!is_regular(program->typed))
        return fail(error, "--source: %s is not a regular file", program->typed);
    char *parent = file_parent(program->typed);
    char *directory = realpath(parent, NULL);
    struct words origins = {0};
    bool valid = directory ? name_program(program, error)
                           : fail_errno(error, "--source: cannot find %s", parent);
    if (valid)
        words_adopt(&origins, join(directory, basename(program->typed)));
    while (valid && program->n_files < origins.count)
        valid = program->kind == WIRE__PROGRAM__KIND__EXECUTABLE
                    ? read_executable(program, abilities, error)
                    : read_source(program, &origins, abilities, error);
    program->origins = origins.items;
    program->n_origins = origins.count;
    free(directory);
    free(parent);
    return valid;
}

Wire__Program *program_read(const char *path, const struct words *flags, struct words *abilities,
                            struct error *error)
{
    Wire__Program given = WIRE__PROGRAM__INIT;
    given.typed = proto_borrow(path);
    given.flags = flags->items;
    given.n_flags = flags->count;
    Wire__Program *program = proto_copy(&given);
    if (read_files(program, abilities, error)) {
        name_files(program);
        return program;
    }
    proto_free(program);
    return NULL;
}
