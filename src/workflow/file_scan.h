/* Lists what a name of the job's directory holds now. It follows links, and reads only the files
 * whose hashes the record lacks. */
#pragma once

#include "workflow/directory_record.h"
#include "workflow/listing.h"

struct file_scan {
    struct directory_record *record;
    struct arena *arena; /* takes the listing */
    /* Says whether to leave out something below a directory, with all below that; or NULL. */
    bool (*skips)(void *context, const char *name);
    /* Sees each regular file, whose name lasts as long as the arena. False ends the scan. */
    bool (*checks)(void *context, const char *name, const struct file_status *status,
                   struct error *error);
    void *context;
    bool skips_contents; /* every file then has the same hash */
};

/* A name that does not exist is no failure. */
bool file_scan_list(const struct file_scan *scan, const char *name, struct listing *listing,
                    struct error *error);
