#include "client/input/packer.h"

#include "base/file.h"
#include "host/kernel/descriptor.h"
#include "job/manifest.h"
#include "store/name.h"
#include "store/tree.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first task to name a path has it. */
static bool claim(struct packer *packer, const char *path, uint64_t seq, struct error *trouble)
{
    struct sql *sql = &packer->claims;
    if (!sql->name) {
        sql_open_scratch(sql);
        sql_script(sql, "CREATE TABLE claim (path PRIMARY KEY, seq) WITHOUT ROWID; BEGIN");
    }
    const uint64_t owner =
        sql_number(sql, "SELECT seq FROM claim WHERE path = ?", SQL_WITH(SQL_TEXT(path)));
    if (!owner)
        sql_run(sql, "INSERT INTO claim VALUES (?, ?)", SQL_WITH(SQL_TEXT(path), SQL_INT(seq)));
    return !owner || owner == seq ||
           fail(trouble, "task %" PRIu64 " also writes %s; {#} makes names differ", owner, path);
}

/* A name with the slot in it is not known until the task starts. */
static bool has_slot(const struct template *template)
{
    return template && (template_uses(template) & TEMPLATE_SLOT);
}

static bool claim_output(struct packer *packer, const struct template_values *values,
                         struct error *trouble)
{
    const struct job_templates *job_templates = packer->job_templates;
    if (!job_templates->output || has_slot(job_templates->output) ||
        has_slot(job_templates->workdir))
        return true;
    char *path = manifest_output_path(job_templates, values);
    const bool claimed = !path || claim(packer, path, values->seq, trouble);
    free(path);
    return claimed;
}

static bool claim_returns(struct packer *packer, const struct words *homes, uint64_t seq,
                          struct error *trouble)
{
    const struct job_templates *job_templates = packer->job_templates;
    for (size_t i = 0; i < job_templates->returns.count; i++)
        if (has_slot(deque_at(&job_templates->returns, i)))
            return true;
    bool claimed = true;
    for (size_t i = 0; claimed && i < homes->count; i++) {
        char *path = alloc_format("%s/%s", job_templates->spec->directory, homes->items[i]);
        claimed = claim(packer, path, seq, trouble);
        free(path);
    }
    return claimed;
}

/* Found only when the file comes back, this would stop the whole run. */
static bool check_way_home(const char *directory, const char *home, struct error *trouble)
{
    const char *slash = strrchr(home, '/');
    const int base_fd = slash ? descriptor_of_place(AT_FDCWD, directory, O_DIRECTORY) : -1;
    if (base_fd < 0)
        return true;
    char *parent = alloc_bytes(home, (size_t)(slash - home));
    const int fd = name_open_directory(base_fd, parent, NAME_FIND, 0);
    const int code = fd < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    close(base_fd);
    free(parent);
    return (code != ELOOP && code != ENOTDIR) ||
           name_fail(trouble, "return", home,
                     code == ELOOP ? "a symbolic link is in the way" : "a file is in the way");
}

static bool pack_files(struct packer *packer, Wire__Task *task,
                       const struct template_values *values, struct error *trouble)
{
    struct manifest manifest;
    struct tree tree = {0};
    bool packed = manifest_make(&manifest, packer->job_templates, values, trouble);
    const Wire__Job *spec = packer->job_templates->spec;
    for (size_t i = 0; packed && packer->unpacks && spec->copies < 2 && i < manifest.homes.count;
         i++)
        packed = check_way_home(spec->directory, manifest.homes.items[i], trouble);
    for (size_t i = 0; packed && i < manifest.transfers.count; i++)
        packed = tree_pack(packer->store, spec->directory, manifest.transfers.items[i],
                           TREE_INPUT_REFERENCE, &tree, trouble);
    Wire__Task laden = *task;
    laden.files = tree.files;
    laden.n_files = tree.count;
    if (packed && tree.count && wire__task__get_packed_size(&laden) > VALIDATE_MAX_TASK_BYTES)
        packed = fail(trouble, "its list of %zu files passes the limit of %d bytes", tree.count,
                      VALIDATE_MAX_TASK_BYTES);
    packed = packed && claim_returns(packer, &manifest.homes, task->seq, trouble);
    if (packed)
        *task = laden;
    else
        tree_release(packer->store, &tree);
    manifest_free(&manifest);
    return packed;
}

/* A file keeps its offset, so that a shell's loop over its lines goes on. */
static bool copy_standard_input(int fd)
{
    char bytes[1 << 16];
    ssize_t got;
    for (off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);; offset += offset < 0 ? 0 : got) {
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1); /* it may not block */
        got = offset < 0 ? read(STDIN_FILENO, bytes, sizeof bytes)
                         : pread(STDIN_FILENO, bytes, sizeof bytes, offset);
        if (got <= 0 || !file_write_all(fd, bytes, (size_t)got))
            return got == 0;
    }
}

static bool write_body(int fd, const struct block *block)
{
    if (block->cut == BLOCKS_ALL_STANDARD_INPUT)
        return copy_standard_input(fd);
    if (!block->path)
        return file_write_all(fd, block->data, block->size);
    return file_copy_part(fd, block->path, block->offset, block->size);
}

static bool pack_block(struct store *store, Wire__Task *task, const struct block *block,
                       struct error *error)
{
    char *path = store_scratch_pattern(store);
    const int fd = mkostemp(path, O_CLOEXEC);
    struct blob blob;
    bool packed =
        (fd >= 0 && file_write_all(fd, block->head, block->head_size) && write_body(fd, block)) ||
        fail_errno(error, "cannot copy a block of the input to %s (see --tmpdir)", path);
    if (fd >= 0)
        close(fd);
    packed = packed && store_add(store, path, STORE_MOVE, &blob, error);
    if (packed) {
        const Wire__Blob wire = blob_to_wire(&blob);
        task->input_blob = proto_copy(&wire);
    } else if (fd >= 0) {
        unlink(path);
    }
    free(path);
    return packed;
}

bool packer_pack(struct packer *packer, Wire__Task *task, const struct block *block,
                 struct error *error)
{
    const struct template_values values = job_templates_values(packer->job_templates, task);
    struct error trouble;
    if (!claim_output(packer, &values, &trouble) ||
        (packer->store && !pack_files(packer, task, &values, &trouble)))
        task->trouble = alloc_string(trouble.text);
    /* Also after a trouble, which a retry may find mended. */
    if (packer->store && block && block->cut != BLOCKS_ONE_EMPTY &&
        !packer->job_templates->spec->shares_stream &&
        !pack_block(packer->store, task, block, error))
        return false;
    return sql_check(&packer->claims, error);
}

void packer_free(struct packer *packer)
{
    sql_close(&packer->claims);
}
