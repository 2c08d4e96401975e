#include "workflow/publication.h"

#include "base/console.h"
#include "base/file.h"
#include "store/export.h"
#include "store/name.h"
#include "wire/flow.h"
#include "workflow/freshness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NS_PER_S = 1000000000 };

struct publication_output {
    const char *name;
    struct listing listing;
    bool is_in_place;
    bool keeps_old; /* what has its name now is the user's */
    char *folder;   /* for its draft, and so on its file system; or NULL for the record's */
    char *draft;    /* or NULL */
    struct file_version *versions; /* of the draft's files, in the listing's order */
};

bool publication_plan(struct publication *publication, struct task_plan *plan,
                      const Wire__Result *result, struct error *error)
{
    const struct task *task = publication->task;
    publication->outputs = alloc_zeroed(task->output_count, sizeof *publication->outputs);
    struct deque entries = {0};
    for (size_t i = 0; i < result->n_files; i++) {
        const Wire__File *file = result->files[i];
        struct blob blob;
        if (flow_is_name(file->name))
            deque_push_back(&entries,
                            listing_entry(&plan->graph.arena, file->name, file->mode,
                                          blob_from_wire(&blob, file->blob) ? &blob : NULL));
    }
    const struct listing all = listing_make(&plan->graph.arena, &entries);
    deque_free(&entries, NULL);
    size_t count = 0;
    for (uint32_t i = 0; i < task->output_count; i++) {
        struct publication_output *output = &publication->outputs[i];
        output->name = task->outputs[i]->key.name;
        output->listing = listing_part(all, output->name);
        output->is_in_place = listing_equal(output->listing, task->outputs[i]->listing);
        count += output->listing.count;
        if (!output->listing.count || strcmp(output->listing.files[0]->name, output->name) != 0)
            return name_fail(error, "write", output->name, "its task's result lacks it");
    }
    return count == result->n_files ||
           fail(error, "a result has files that its task does not make");
}

/* The caller frees it. */
static char *path_in_draft(const struct publication_output *output, const Wire__File *file)
{
    return alloc_format("%s%s", output->draft, file->name + strlen(output->name));
}

/* The file is dated a moment before its writing, which no later write can bring back. So its hash
 * can be noted at once, though an edit might follow within the same tick of the clock. */
static bool copy_file(struct store *store, const Wire__File *file, const char *path,
                      struct file_version *version)
{
    struct blob blob;
    struct file_status status;
    blob_from_wire(&blob, file->blob);
    if (!export_file(store, &blob,
                     &(struct export_target){AT_FDCWD, path, file->mode, .task_path = path}) ||
        !file_status_read(&status, path))
        return false;
    const int64_t written_ns = status.version.modified_ns, earlier_ns = written_ns - 1;
    const struct timespec dates[] = {{.tv_nsec = UTIME_OMIT},
                                     {earlier_ns / NS_PER_S, earlier_ns % NS_PER_S}};
    if (utimensat(AT_FDCWD, path, dates, 0) == 0 && file_status_read(&status, path) &&
        status.version.modified_ns < written_ns)
        *version = status.version;
    return true;
}

static bool make_draft(struct publication *publication, struct publication_output *output,
                       struct error *error)
{
    free(output->draft);
    free(output->versions);
    output->draft =
        alloc_format("%s/draft-%td", output->folder ? output->folder : DIRECTORY_RECORD_SCRATCH,
                     output - publication->outputs);
    output->versions = alloc_zeroed(output->listing.count, sizeof *output->versions);
    bool made = !output->folder ||
                (file_make_directories(output->folder, 0777) && file_remove_tree(output->draft));
    for (size_t i = 0; made && i < output->listing.count; i++) {
        const Wire__File *file = output->listing.files[i];
        char *path = path_in_draft(output, file);
        made = file->blob ? copy_file(publication->store, file, path, &output->versions[i])
                          : mkdir(path, file->mode | S_IRWXU) == 0;
        free(path);
    }
    return made || name_fail(error, "write", output->name,
                             errno == ESTALE ? "its stored copy has changed or gone" : NULL);
}

static void draft_beside(struct publication_output *output)
{
    char *parent = file_parent(output->name);
    output->folder = name_join(parent, DIRECTORY_RECORD_FOLDER);
    free(parent);
}

/* A link may lead to another file system, and no rename does. */
static bool is_elsewhere(const char *name)
{
    char *parent = file_parent(name);
    struct file_status here, there;
    const bool elsewhere = file_status_read(&there, parent) && file_status_read(&here, ".") &&
                           here.device != there.device;
    free(parent);
    return elsewhere;
}

bool publication_draft(struct publication *publication, struct error *error)
{
    for (uint32_t i = 0; i < publication->task->output_count; i++) {
        struct publication_output *output = &publication->outputs[i];
        if (output->is_in_place)
            continue;
        if (is_elsewhere(output->name))
            draft_beside(output);
        if (!make_draft(publication, output, error))
            return false;
    }
    return true;
}

static bool keep_old(const char *folder, const char *name)
{
    struct stat status;
    char *place = NULL;
    for (uint64_t number = 1; !place || lstat(place, &status) == 0; number++) {
        free(place);
        place = alloc_format("%s/replaced/%" PRIu64 "/%s",
                             folder ? folder : DIRECTORY_RECORD_FOLDER, number, name);
    }
    char *parent = file_parent(place);
    const bool kept = file_make_directories(parent, 0777) && rename(name, place) == 0;
    if (kept)
        console_say("%s was not as a task had left it, so it is kept as %s", name, place);
    free(parent);
    free(place);
    return kept;
}

/* Only a file can take the place of a file in one step. */
static bool replace(const struct publication_output *output)
{
    if (output->keeps_old && !keep_old(output->folder, output->name))
        return false;
    if (rename(output->draft, output->name) == 0)
        return true;
    if (errno == ENOENT) {
        char *parent = file_parent(output->name);
        const bool made = file_make_directories(parent, 0777);
        free(parent);
        return made && rename(output->draft, output->name) == 0;
    }
    if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR)
        return false;
    char *old = alloc_format("%s~", output->draft);
    const bool replaced = file_remove_tree(old) && rename(output->name, old) == 0 &&
                          rename(output->draft, output->name) == 0 && file_remove_tree(old);
    free(old);
    return replaced;
}

static void note_files(struct store *store, struct directory_record *record,
                       const struct publication_output *output)
{
    for (size_t i = 0; i < output->listing.count; i++) {
        const Wire__File *file = output->listing.files[i];
        const struct file_version *drafted = &output->versions[i];
        struct file_status status;
        struct blob blob;
        if (blob_from_wire(&blob, file->blob) && file_status_read(&status, file->name) &&
            status.version.inode == drafted->inode && status.version.size == drafted->size &&
            status.version.modified_ns == drafted->modified_ns) {
            directory_record_note_hash(record, file->name, &status.version, &blob);
            store_defer_to(store, &blob, file->name);
        }
    }
}

static bool put_in_place(struct publication *publication, struct publication_output *output,
                         struct error *error)
{
    if (!output->draft && !make_draft(publication, output, error))
        return false;
    if (replace(output))
        return true;
    if (errno != EXDEV || output->folder)
        return name_fail(error, "write", output->name, NULL);
    file_remove_tree(output->draft);
    draft_beside(output);
    return make_draft(publication, output, error) &&
           (replace(output) || name_fail(error, "write", output->name, NULL));
}

/* A file, such as an earlier output, may stand where the output now needs a directory. */
static bool clear_way(struct task_plan *plan, const char *name, struct error *error)
{
    char *above = alloc_string(name);
    struct stat status;
    int code = -1;
    for (char *slash; code && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        code = stat(above, &status);
    }
    bool cleared = code || !S_ISREG(status.st_mode);
    struct listing now;
    if (!cleared && task_plan_scan(plan, above, &now, error)) {
        const struct made_output *made = directory_record_find(&plan->record, above);
        const bool is_made =
            made && listing_match(now, made->marks, made->marks_size) == LISTING_WHOLE;
        cleared = (is_made ? unlink(above) == 0 : keep_old(NULL, above)) ||
                  name_fail(error, "replace", above, NULL);
        directory_record_forget(&plan->record, above);
    }
    free(above);
    return cleared;
}

/* The user may have been at work while the task ran. */
static bool look_again(struct task_plan *plan, struct publication_output *output,
                       struct error *error)
{
    struct listing now;
    if (!task_plan_scan(plan, output->name, &now, error))
        return false;
    if (!now.count && !clear_way(plan, output->name, error))
        return false;
    const struct made_output *made = directory_record_find(&plan->record, output->name);
    output->is_in_place = listing_equal(now, output->listing);
    output->keeps_old =
        now.count && (!made || listing_match(now, made->marks, made->marks_size) == LISTING_OTHER);
    return true;
}

bool publication_commit(struct publication *publication, struct task_plan *plan,
                        struct error *error)
{
    const struct task *task = publication->task;
    for (uint32_t i = 0; i < task->output_count; i++) {
        if (!look_again(plan, &publication->outputs[i], error))
            return false;
        task->outputs[i]->listing = publication->outputs[i].listing;
    }
    freshness_record(plan, task);
    if (!directory_record_check(&plan->record, error))
        return false;
    for (uint32_t i = 0; i < task->output_count; i++) {
        struct publication_output *output = &publication->outputs[i];
        if (!output->is_in_place) {
            if (!put_in_place(publication, output, error))
                return false;
            note_files(publication->store, &plan->record, output);
            free(output->draft);
            output->draft = NULL;
        }
        directory_record_confirm(&plan->record, output->listing, plan->job_hash);
    }
    return true;
}

void publication_free(struct publication *publication)
{
    for (uint32_t i = 0; publication->outputs && i < publication->task->output_count; i++) {
        struct publication_output *output = &publication->outputs[i];
        if (output->draft)
            file_remove_tree(output->draft);
        if (output->folder)
            rmdir(output->folder);
        free(output->folder);
        free(output->draft);
        free(output->versions);
    }
    free(publication->outputs);
}
