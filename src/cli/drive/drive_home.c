/* Keeps the directory in which `muster drive` stores its data and results; drive.h has the
 * layout. */
#include "cli/drive/drive.h"

#include "base/file.h"
#include "client/home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    DRIVE_VERSION = 1,
    DRIVE_KEEP_DAYS = 30,
    DAY_SECONDS = 86400,
    /* The tasks of a killed drive keep its lock until they are gone. */
    LOCK_TRIES = 100,
    LOCK_NAP_US = 20000,
};

static struct blob_name key_of(const char *library, char *const *arguments)
{
    struct buffer text = {0};
    char *here = getcwd(NULL, 0);
    buffer_format(&text, "%d %s%c%s%c", DRIVE_VERSION, here ? here : "", '\0', library, '\0');
    for (; *arguments; arguments++)
        buffer_add(&text, *arguments, strlen(*arguments) + 1);
    const struct blob key = blob_of_bytes(text.data, text.size);
    buffer_free(&text);
    free(here);
    return blob_name(&key);
}

static void prune(const char *drives)
{
    const time_t oldest = time(NULL) - (time_t)DRIVE_KEEP_DAYS * DAY_SECONDS;
    DIR *directory = opendir(drives);
    for (const struct dirent *item; directory && (item = readdir(directory));) {
        char *path = alloc_format("%s/%s", drives, item->d_name);
        struct blob key;
        struct stat status;
        if (blob_parse_name(&key, item->d_name) && stat(path, &status) == 0 &&
            status.st_mtime < oldest)
            file_remove_unless_locked(path);
        free(path);
    }
    if (directory)
        closedir(directory);
}

static bool lock(struct drive *drive, struct error *error)
{
    if (!file_make_directories(drive->directory, 0700) ||
        (drive->lock = file_open_lock(drive->directory)) < 0)
        return fail_errno(error, "cannot create %s", drive->directory);
    for (int tries = 1; flock(drive->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++) {
        if (tries == LOCK_TRIES)
            return fail(error, "this plug-in is already being driven here, with these arguments");
        usleep(LOCK_NAP_US);
    }
    drive->data = alloc_format("%s/data", drive->directory);
    drive->results = alloc_format("%s/results", drive->directory);
    file_remove_tree(drive->data);
    if (drive->fresh)
        file_remove_tree(drive->results);
    return (file_make_directories(drive->data, 0700) &&
            file_make_directories(drive->results, 0700)) ||
           fail_errno(error, "cannot write in %s", drive->directory);
}

bool drive_home_open(struct drive *drive, char *const *argv, struct error *error)
{
    char *library = realpath(argv[0], NULL);
    if (!library)
        return fail_errno(error, "cannot load the plug-in: %s", argv[0]);
    char *made = home_make(HOME_DRIVES, error);
    char *drives = made ? realpath(made, NULL) : NULL;
    if (made && !drives)
        error_format_errno(error, "cannot find %s", made);
    if (drives)
        drive->directory = alloc_format("%s/%s", drives, key_of(library, argv + 1).text);
    const bool opened = drives && lock(drive, error);
    if (opened)
        prune(drives);
    free(drives);
    free(made);
    free(library);
    return opened;
}

void drive_home_close(struct drive *drive)
{
    if (drive->data)
        file_remove_tree(drive->data);
    if (drive->lock >= 0)
        close(drive->lock);
    free(drive->directory);
    free(drive->data);
    free(drive->results);
}
