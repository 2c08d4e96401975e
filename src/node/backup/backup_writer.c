#include "node/backup/backup_writer.h"

#include "base/file.h"
#include "ledger/snapshot.h"
#include "node/backup/backup_format.h"
#include "store/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct backup_writer {
    char *directory;
    char *scratch; /* has the copies of the databases */
    struct sql copy;
    sqlite3_stmt *hashes; /* of the blobs that are still to come */
    size_t next_file;     /* in BACKUP_FILES */
    EVP_MD_CTX *digest;
    bool begun;
    bool done;
    uint64_t spoilt;

    /* The file that is being added. */
    int fd;
    char *path;
    uint64_t left_bytes;
    bool is_blob;
    struct blob blob;
    EVP_MD_CTX *blob_digest;
};

static bool copy_database(const struct backup_writer *writer, struct sql *from, const char *name,
                          struct error *error)
{
    char *path = alloc_format("%s/%s", writer->scratch, name);
    struct sql copy;
    sql_open(&copy, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    free(path);
    sql_script(&copy, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
    const bool copied =
        sql_check(from, error) && sql_check(&copy, error) && sql_copy(&copy, from, error);
    sql_close(&copy);
    return copied ||
           fail_wrap(error, "cannot make a copy in %s (%s)", writer->scratch, error->text);
}

/* Its owner lets no second connection in. */
static bool copy_voter_log(const struct backup_writer *writer, struct error *error)
{
    char *path = alloc_format("%s/" BACKUP_VOTER_LOG, writer->directory);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool copied = fd >= 0 || errno == ENOENT || fail_errno(error, "cannot read %s", path);
    if (fd >= 0) {
        struct sql sql = {0};
        snapshot_open(&sql, fd, path);
        copied = copy_database(writer, &sql, BACKUP_VOTER_LOG, error);
        sql_close(&sql);
    }
    file_close(&fd);
    free(path);
    return copied;
}

/* In the store's directory for work in progress, which the next `serve` empties after a crash. */
static bool make_scratch(struct backup_writer *writer, struct error *error)
{
    char *work = alloc_format("%s/store/work", writer->directory);
    char *scratch = alloc_format("%s/XXXXXX", work);
    if (file_make_directories(work, 0700) && mkdtemp(scratch))
        writer->scratch = alloc_string(scratch);
    else
        error_format_errno(error, "cannot write in %s", work);
    free(scratch);
    free(work);
    return writer->scratch;
}

static bool list_blobs(struct backup_writer *writer, struct error *error)
{
    char *path = alloc_format("%s/" BACKUP_LEDGER, writer->scratch);
    sql_open_as(&writer->copy, path, path, "immutable=1");
    free(path);
    writer->hashes = sql_query(
        &writer->copy, "SELECT hash FROM blob UNION SELECT hash FROM handoff ORDER BY 1", NULL);
    return sql_check(&writer->copy, error);
}

struct backup_writer *backup_writer_open(const char *directory, struct sql *ledger,
                                         struct error *error)
{
    struct backup_writer *writer = alloc_zeroed(1, sizeof *writer);
    *writer = (struct backup_writer){.directory = realpath(directory, NULL),
                                     .digest = blob_digest_start(),
                                     .blob_digest = blob_digest_start(),
                                     .fd = -1};
    if ((writer->directory || fail_errno(error, "cannot find %s", directory)) &&
        make_scratch(writer, error) && copy_database(writer, ledger, BACKUP_LEDGER, error) &&
        copy_voter_log(writer, error) && list_blobs(writer, error))
        return writer;
    backup_writer_close(writer);
    return NULL;
}

/* False with errno set. A log may grow meanwhile, so the size is fixed here. */
static bool begin_file(struct backup_writer *writer, const char *directory, const char *name,
                       struct buffer *part)
{
    free(writer->path);
    writer->path = alloc_format("%s/%s", directory, name);
    writer->fd = open(writer->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (writer->fd < 0 || fstat(writer->fd, &status) != 0) {
        file_close(&writer->fd);
        return false;
    }
    writer->left_bytes = (uint64_t)status.st_size;
    buffer_format(part, "%" PRIu64 " %s\n", writer->left_bytes, name);
    return true;
}

static bool begin_listed_file(struct backup_writer *writer, struct buffer *part,
                              struct error *error)
{
    const size_t index = writer->next_file++;
    const char *name = BACKUP_FILES[index];
    const bool is_copy = strcmp(name, BACKUP_LEDGER) == 0 || strcmp(name, BACKUP_VOTER_LOG) == 0;
    return begin_file(writer, is_copy ? writer->scratch : writer->directory, name, part) ||
           (errno == ENOENT && index >= BACKUP_REQUIRED_FILES) ||
           fail_errno(error, "cannot read %s", writer->path);
}

static bool begin_blob(struct backup_writer *writer, struct buffer *part, struct error *error)
{
    size_t size;
    const char *hash = sql_column_bytes(writer->hashes, 0, &size);
    if (size != STORE_HASH_BYTES)
        return fail(error, "the ledger's list of stored files is damaged");
    memcpy(writer->blob.hash, hash, size);
    char *name = alloc_format(BACKUP_BLOBS "%s", blob_name(&writer->blob).text);
    writer->is_blob = begin_file(writer, writer->directory, name, part);
    const bool missing = !writer->is_blob && errno == ENOENT;
    writer->spoilt += missing;
    const bool begun =
        writer->is_blob || missing || fail_errno(error, "cannot read %s", writer->path);
    free(name);
    return begun;
}

static void end_file(struct backup_writer *writer)
{
    file_close(&writer->fd);
    if (!writer->is_blob)
        return;
    struct blob found;
    blob_digest_finish(writer->blob_digest, &found);
    writer->spoilt += memcmp(found.hash, writer->blob.hash, STORE_HASH_BYTES) != 0;
}

static bool continue_file(struct backup_writer *writer, struct buffer *part, struct error *error)
{
    const size_t wanted = MIN(writer->left_bytes, BACKUP_WRITER_PART_BYTES);
    char *bytes = buffer_reserve(part, wanted);
    const ssize_t got = TEMP_FAILURE_RETRY(read(writer->fd, bytes, wanted));
    if (got < 0)
        return fail_errno(error, "cannot read %s", writer->path);
    if (wanted && !got)
        return fail(error, "%s shrank while it was being read", writer->path);
    if (writer->is_blob)
        blob_digest_add(writer->blob_digest, bytes, (size_t)got);
    buffer_resize(part, part->size + (size_t)got);
    writer->left_bytes -= (uint64_t)got;
    if (!writer->left_bytes)
        end_file(writer);
    return true;
}

static bool advance(struct backup_writer *writer, struct buffer *part, struct error *error)
{
    if (writer->fd >= 0)
        return continue_file(writer, part, error);
    if (writer->next_file < COUNT_OF(BACKUP_FILES))
        return begin_listed_file(writer, part, error);
    if (sql_row(&writer->copy, writer->hashes))
        return begin_blob(writer, part, error);
    writer->done = true;
    return sql_check(&writer->copy, error);
}

bool backup_writer_next(struct backup_writer *writer, struct buffer *part, struct error *error)
{
    const size_t start = part->size;
    if (!writer->begun)
        buffer_format(part, BACKUP_MAGIC "%d\n", BACKUP_FORMAT);
    writer->begun = true;
    while (!writer->done && part->size - start < BACKUP_WRITER_PART_BYTES)
        if (!advance(writer, part, error))
            return false;
    blob_digest_add(writer->digest, buffer_text(part) + start, part->size - start);
    if (writer->done) {
        struct blob whole;
        blob_digest_finish(writer->digest, &whole);
        buffer_format(part, BACKUP_END "%s\n", blob_name(&whole).text);
    }
    return true;
}

bool backup_writer_is_done(const struct backup_writer *writer)
{
    return writer->done;
}

uint64_t backup_writer_spoilt(const struct backup_writer *writer)
{
    return writer->spoilt;
}

void backup_writer_close(struct backup_writer *writer)
{
    if (!writer)
        return;
    file_close(&writer->fd);
    sql_close(&writer->copy);
    if (writer->scratch)
        file_remove_tree(writer->scratch);
    EVP_MD_CTX_free(writer->blob_digest);
    EVP_MD_CTX_free(writer->digest);
    free(writer->path);
    free(writer->scratch);
    free(writer->directory);
    free(writer);
}
