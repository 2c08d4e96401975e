#include "workflow/file_scan.h"

#include "base/file.h"
#include "store/blob.h"
#include "store/name.h"
#include "store/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_hash(struct directory_record *record, const char *name, struct blob *blob,
                      struct error *error)
{
    int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct file_status before, after;
    bool read = fd >= 0 && file_status_of_fd(&before, fd);
    const bool has_settled = read && directory_record_has_settled(record, &before);
    read = read && blob_of_copy(fd, -1, before.version.size, blob) && file_status_of_fd(&after, fd);
    file_close(&fd);
    if (!read)
        return name_fail(error, "read", name, NULL);
    if (blob->size != before.version.size ||
        after.version.modified_ns != before.version.modified_ns)
        return name_fail(error, "read", name, "it is still being written");
    if (has_settled)
        directory_record_note_hash(record, name, &before.version, blob);
    return true;
}

static bool add_children(const struct file_scan *scan, const char *name, struct deque *unvisited,
                         struct error *error)
{
    DIR *directory = opendir(name);
    if (!directory)
        return name_fail(error, "read", name, NULL);
    for (const struct dirent *item; (errno = 0, item = readdir(directory));) {
        const char *leaf = item->d_name;
        if (!strcmp(leaf, ".") || !strcmp(leaf, "..") || !strcmp(leaf, DIRECTORY_RECORD_FOLDER))
            continue;
        char *child = name_join(name, leaf);
        if (scan->skips && scan->skips(scan->context, child))
            free(child);
        else
            deque_push_back(unvisited, child);
    }
    const bool listed = !errno || name_fail(error, "read", name, NULL);
    closedir(directory);
    return listed;
}

static bool visit(const struct file_scan *scan, const char *name, struct deque *entries,
                  struct deque *unvisited, struct error *error)
{
    struct file_status status;
    if (!file_status_read(&status, name))
        return (!entries->count && (errno == ENOENT || errno == ENOTDIR)) ||
               name_fail(error, "read", name, NULL);
    if (entries->count == TREE_MAX_ENTRIES)
        return fail(error, "a directory passes the limit of %d files", TREE_MAX_ENTRIES);
    if (S_ISDIR(status.mode)) {
        deque_push_back(entries, listing_entry(scan->arena, name, status.mode, NULL));
        return name_check(name, error) && add_children(scan, name, unvisited, error);
    }
    if (!S_ISREG(status.mode))
        return name_fail(error, "read", name, "it is neither a file nor a directory");
    struct blob blob = {0};
    if (!scan->skips_contents &&
        !directory_record_find_hash(scan->record, name, &status.version, &blob) &&
        !read_hash(scan->record, name, &blob, error))
        return false;
    Wire__File *entry = listing_entry(scan->arena, name, status.mode, &blob);
    deque_push_back(entries, entry);
    return !scan->checks || scan->checks(scan->context, entry->name, &status, error);
}

/* Depth first, so that a link to a directory above soon gives an error. */
bool file_scan_list(const struct file_scan *scan, const char *name, struct listing *listing,
                    struct error *error)
{
    struct deque entries = {0}, unvisited = {0};
    bool listed = visit(scan, name, &entries, &unvisited, error);
    for (char *next; listed && (next = deque_pop_back(&unvisited)); free(next))
        listed = visit(scan, next, &entries, &unvisited, error);
    *listing = listing_make(scan->arena, &entries);
    deque_free(&entries, NULL);
    deque_free(&unvisited, free);
    return listed;
}
