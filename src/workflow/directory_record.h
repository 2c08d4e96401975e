/* The record that workflows keep in the job's directory, which is the current one. It has the hash
 * of each file at the version that was last read, and for each output what made it. It only saves
 * work: an output counts as done only while the disk agrees with the record, so a record that is
 * lost, old or copied from elsewhere gives no stale result.
 *
 * An output is recorded before it is put in place, which survives kill -9, and is called synced
 * once its bytes would survive power loss. One process at a time has the record, and one thread at
 * a time may call it. It keeps its first failure, for directory_record_check(). */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/words.h"
#include "host/file_status.h"
#include "ledger/sql.h"
#include "store/store.h"
#include "wire/fingerprint.h"
#include "workflow/listing.h"
#include "workflow/name_table.h"

#define DIRECTORY_RECORD_FOLDER ".muster-workflow"
/* It is emptied when the record is opened and closed. */
#define DIRECTORY_RECORD_SCRATCH DIRECTORY_RECORD_FOLDER "/scratch"

struct made_output {
    struct name_key key;
    struct fingerprint fingerprint; /* of the task that made it */
    uint64_t job;                   /* a hash of the name of that task's job file */
    uint64_t command;               /* and of its command */
    uint64_t printed;               /* and of its standard output, if that was kept; else 0 */
    const char *marks;              /* see listing.h; NULL once it is forgotten */
    size_t marks_size;
    bool is_synced;
};

struct directory_record {
    struct sql sql;
    int lock_fd; /* -1 if there is no folder */
    struct name_table hashes;
    struct name_table outputs;
    struct deque unsaved;     /* hashes that are only in memory */
    struct words unsynced;    /* files and directories */
    struct deque confirmed;   /* the outputs that those belong to */
    struct file_status clock; /* of the lock's file, when it was last touched */
};

/* It waits for another process that has the record, and says so. Without the folder, the record is
 * empty and is never saved. It needs directory_record_close() even after a failure. */
bool directory_record_open(struct directory_record *record, bool has_folder, struct error *error);
/* Syncs the outputs, and then writes the hashes. */
bool directory_record_save(struct directory_record *record, struct error *error);
bool directory_record_check(const struct directory_record *record, struct error *error);
void directory_record_close(struct directory_record *record);

/* False unless the file was last read at this version. */
bool directory_record_find_hash(const struct directory_record *record, const char *name,
                                const struct file_version *version, struct blob *blob);
/* Whether any write from now on would give the file another version. Only then may the bytes that
 * are read next be noted. */
bool directory_record_has_settled(struct directory_record *record,
                                  const struct file_status *status);
void directory_record_note_hash(struct directory_record *record, const char *name,
                                const struct file_version *version, const struct blob *blob);

/* NULL unless a task has made it. */
const struct made_output *directory_record_find(const struct directory_record *record,
                                                const char *name);
/* input_hashes serve only to tell the user later which input has changed. */
void directory_record_put(struct directory_record *record, const struct made_output *made,
                          const struct buffer *input_hashes);
void directory_record_read_input_hashes(struct directory_record *record, const char *name,
                                        struct buffer *input_hashes);
void directory_record_forget(struct directory_record *record, const char *name);
/* For an output that is on the disk as recorded: the next save syncs it, calls it synced, and
 * counts it as that job file's. */
void directory_record_confirm(struct directory_record *record, struct listing listing,
                              uint64_t job);
