#include "client/output/compressor.h"

#include "base/file.h"
#include "host/machine.h"
#include "host/shell_command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A message must have room for the cause after the path. */
enum { SHOWN_PATH_BYTES = 800 };

const char *compressor_find(struct error *error)
{
    static const char *const names[] = {"pzstd", "lbzip2", "pbzip2", "zstd", "pigz", "lz4",
                                        "lzop",  "plzip",  "lzip",   "lrz",  "gzip", "pxz",
                                        "lzma",  "bzip2",  "xz",     "clzip"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = machine_find_program(names[i]);
        const bool found = path != NULL;
        free(path);
        if (found)
            return names[i];
    }
    error_format(error, "--compress finds no compressor on PATH; name one with --compress-program");
    return NULL;
}

struct target {
    int fd;
    const char *path;
};

static bool write_chunk(void *context, const char *bytes, size_t size, struct error *error)
{
    const struct target *target = context;
    return file_write_all(target->fd, bytes, size) ||
           fail_errno(error, "cannot write %s", target->path);
}

static bool compress(const char *command, const struct record_output *output, struct target target,
                     struct error *error)
{
    int ends[2] = {-1, -1}, status = 0;
    const pid_t pid = pipe2(ends, O_CLOEXEC) == 0
                          ? shell_command_start("/bin/sh", command, ends[0], target.fd)
                          : -1;
    file_close(&ends[0]);
    target.fd = ends[1];
    const bool fed = pid < 0 ? fail_errno(error, "cannot start %s", command)
                             : record_output_walk(output, write_chunk, &target, error);
    file_close(&ends[1]);
    if (pid > 0 && (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0))
        return fail(error, "cannot write %.*s: the compressor `%s` has failed", SHOWN_PATH_BYTES,
                    target.path, command);
    return fed;
}

bool compressor_save(const char *command, const struct record_output *output, int fd,
                     const char *path, struct error *error)
{
    struct target target = {fd, path};
    const bool saved = command && (output->size || output->lead)
                           ? compress(command, output, target, error)
                           : record_output_walk(output, write_chunk, &target, error);
    const bool closed = close(fd) == 0;
    return saved && (closed || fail_errno(error, "cannot write %s", path));
}
