#include "client/output/rowfile.h"

#include "base/file.h"
#include "client/output/record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SPILL_BYTES = 1 << 20 };

struct row_search {
    bool has_quotes;
    bool in_quotes;
    off_t offset;
    off_t whole_bytes; /* up to the end of the last whole row */
};

static bool search_rows(void *context, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    struct row_search *search = context;
    for (size_t i = 0; i < size; i++) {
        search->offset++;
        if (bytes[i] == '"' && search->has_quotes)
            search->in_quotes = !search->in_quotes;
        else if (bytes[i] == '\n' && !search->in_quotes)
            search->whole_bytes = search->offset;
    }
    return true;
}

static bool find_end(struct rowfile *rowfile, enum rowfile_mode mode, struct error *error)
{
    struct stat status;
    if (fstat(rowfile->fd, &status) != 0)
        return fail_errno(error, "cannot write %s", rowfile->path);
    rowfile->empty = status.st_size == 0;
    if (rowfile->empty || mode == ROWFILE_REPLACE || mode == ROWFILE_APPEND)
        return true;
    const struct record_output contents = {.path = rowfile->path, .size = (uint64_t)status.st_size};
    struct row_search search = {.has_quotes = mode == ROWFILE_RESUME_QUOTED};
    if (!record_output_walk(&contents, search_rows, &search, error))
        return false;
    rowfile->empty = search.whole_bytes == 0;
    if (search.whole_bytes < status.st_size && ftruncate(rowfile->fd, search.whole_bytes) != 0)
        return fail_errno(error, "cannot drop the unfinished last line of %s", rowfile->path);
    return true;
}

struct rowfile *rowfile_open(const char *path, enum rowfile_mode mode, struct error *error)
{
    struct rowfile *rowfile = alloc_zeroed(1, sizeof *rowfile);
    *rowfile = (struct rowfile){.empty = true, .fd = STDOUT_FILENO, .row_offset = -1};
    if (!path)
        return rowfile;
    rowfile->path = alloc_string(path);
    const int replace = mode == ROWFILE_REPLACE ? O_TRUNC : 0;
    rowfile->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | replace, 0666);
    if (rowfile->fd < 0)
        error_format_errno(error, "cannot write %s", path);
    else if (find_end(rowfile, mode, error))
        return rowfile;
    rowfile_close(rowfile);
    return NULL;
}

void rowfile_drop_row(struct rowfile *rowfile)
{
    /* Should this fail, the row still lacks its newline, and readers ignore it. */
    if (rowfile->row_offset >= 0)
        (void)!ftruncate(rowfile->fd, rowfile->row_offset);
    rowfile->row_offset = -1;
    buffer_clear(&rowfile->row);
}

static bool write_row_so_far(struct rowfile *rowfile, struct error *error)
{
    if (rowfile->path && rowfile->row_offset < 0)
        rowfile->row_offset = lseek(rowfile->fd, 0, SEEK_END);
    if (!file_write_all(rowfile->fd, rowfile->row.data, rowfile->row.size)) {
        error_format_errno(error, "cannot write %s",
                           rowfile->path ? rowfile->path : "standard output");
        rowfile_drop_row(rowfile);
        return false;
    }
    buffer_clear(&rowfile->row);
    return true;
}

bool rowfile_spill(struct rowfile *rowfile, struct error *error)
{
    return rowfile->row.size < SPILL_BYTES || write_row_so_far(rowfile, error);
}

bool rowfile_end_row(struct rowfile *rowfile, struct error *error)
{
    buffer_add_byte(&rowfile->row, '\n');
    if (!write_row_so_far(rowfile, error))
        return false;
    rowfile->row_offset = -1;
    rowfile->empty = false;
    return true;
}

void rowfile_close(struct rowfile *rowfile)
{
    if (!rowfile)
        return;
    if (rowfile->path && rowfile->fd >= 0)
        close(rowfile->fd);
    free(rowfile->path);
    buffer_free(&rowfile->row);
    free(rowfile);
}
