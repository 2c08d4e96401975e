#include "node/backup/backup_reader.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "node/backup/backup_format.h"
#include "store/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { LINE_BYTES = 128, READ_BYTES = 64 << 10 };

struct backup_reader {
    FILE *input;
    const char *name;
    const char *directory;
    EVP_MD_CTX *digest;
    char line[LINE_BYTES]; /* without its line break */
    bool seen[COUNT_OF(BACKUP_FILES)];
    uint64_t blobs;
};

static bool fail_damaged(const struct backup_reader *reader, const char *how, struct error *error)
{
    if (ferror(reader->input))
        return fail_errno(error, "cannot read %s", reader->name);
    return fail(error, "%s is damaged: %s", reader->name,
                feof(reader->input) ? "it ends too soon" : how);
}

static bool read_line(struct backup_reader *reader)
{
    char *line = reader->line;
    if (!fgets(line, LINE_BYTES, reader->input) || !strchr(line, '\n'))
        return false;
    if (!text_begins(line, BACKUP_END))
        blob_digest_add(reader->digest, line, strlen(line));
    line[strlen(line) - 1] = '\0';
    return true;
}

static bool read_format(struct backup_reader *reader, struct error *error)
{
    uint64_t format;
    if (!read_line(reader) || !text_begins(reader->line, BACKUP_MAGIC) ||
        !units_count(reader->line + strlen(BACKUP_MAGIC), UINT16_MAX, &format, error))
        return ferror(reader->input)
                   ? fail_errno(error, "cannot read %s", reader->name)
                   : fail(error,
                          "%s is no backup from `muster backup`; if you have compressed or "
                          "encrypted it, undo that first",
                          reader->name);
    return format <= BACKUP_FORMAT ||
           fail(error, "%s is from a newer version of Muster: its format is %d, and ours is %d",
                reader->name, (int)format, BACKUP_FORMAT);
}

/* Only the names that a backup has are taken, so nothing is written outside the directory. */
static bool count_name(struct backup_reader *reader, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(BACKUP_FILES); i++)
        if (strcmp(name, BACKUP_FILES[i]) == 0 && !reader->seen[i])
            return reader->seen[i] = true;
    reader->blobs++;
    return text_begins(name, BACKUP_BLOBS) &&
           blob_parse_name(&(struct blob){0}, name + strlen(BACKUP_BLOBS));
}

static int create(const char *path)
{
    char *parent = file_parent(path);
    const int fd = file_make_directories(parent, 0700)
                       ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
                       : -1;
    free(parent);
    return fd;
}

/* path is NULL to pass the bytes over. */
static bool copy_out(struct backup_reader *reader, const char *path, uint64_t size,
                     struct error *error)
{
    char bytes[READ_BYTES];
    const int fd = path ? create(path) : -1;
    bool written = !path || fd >= 0;
    while (written && size) {
        const size_t got = fread(bytes, 1, MIN(size, sizeof bytes), reader->input);
        if (!got)
            break;
        size -= got;
        blob_digest_add(reader->digest, bytes, got);
        written = !path || file_write_all(fd, bytes, got);
    }
    if ((fd >= 0 && close(fd) != 0) || !written)
        return fail_errno(error, "cannot write %s", path);
    return !size || fail_damaged(reader, "it ends too soon", error);
}

static bool read_file(struct backup_reader *reader, struct error *error)
{
    char *name = reader->line;
    const char *digits = strsep(&name, " ");
    uint64_t size;
    if (!name || !units_count(digits, STORE_MAX_BLOB_BYTES, &size, error) ||
        !count_name(reader, name))
        return fail_damaged(reader, "its list of files cannot be read", error);
    char *path = reader->directory ? alloc_format("%s/%s", reader->directory, name) : NULL;
    const bool copied = copy_out(reader, path, size, error);
    free(path);
    return copied;
}

static bool read_end(struct backup_reader *reader, struct error *error)
{
    struct blob whole;
    blob_digest_finish(reader->digest, &whole);
    if (strcmp(reader->line + strlen(BACKUP_END), blob_name(&whole).text) != 0)
        return fail_damaged(reader, "its checksum is wrong", error);
    for (size_t i = 0; i < BACKUP_REQUIRED_FILES; i++)
        if (!reader->seen[i])
            return fail(error, "%s is damaged: it lacks %s", reader->name, BACKUP_FILES[i]);
    return (getc(reader->input) == EOF && !ferror(reader->input)) ||
           fail_damaged(reader, "something follows its end", error);
}

static bool read_all(struct backup_reader *reader, struct error *error)
{
    if (!read_format(reader, error))
        return false;
    while (read_line(reader)) {
        if (text_begins(reader->line, BACKUP_END))
            return read_end(reader, error);
        if (!read_file(reader, error))
            return false;
    }
    return fail_damaged(reader, "its list of files cannot be read", error);
}

bool backup_reader_unpack(FILE *input, const char *name, const char *directory, uint64_t *blobs,
                          struct error *error)
{
    struct backup_reader reader = {input, name, directory, .digest = blob_digest_start()};
    const bool whole = read_all(&reader, error);
    EVP_MD_CTX_free(reader.digest);
    *blobs = reader.blobs;
    return whole;
}
