/* Gathers changes to a job that has ended, or to one of its stages: a new specification, new files
 * for its tasks, and tasks to add, drop or run again. `retry` and `--resume` use it. The changes
 * make up one offer, which the caller sends whenever it is full. It notes for the user which files
 * differ from the job's. */
#pragma once

#include "base/words.h"
#include "client/pool/session.h"

/* What the user is told about files. A zeroed one is ready. */
struct file_notes {
    struct words lines;
    bool cut; /* there was more to say */
};

/* Zeroed but for store, job and notes, it is ready. */
struct amender {
    struct store *store; /* in which the files of its tasks are pinned */
    uint64_t job;
    struct file_notes *notes;
    bool offers_all;    /* unchanged files too, which the coordinator takes if it has lost them */
    Wire__Offer *offer; /* NULL while there is nothing to send */
    size_t bytes;
};

/* Takes the line. Only the first few are kept, and each once. */
void file_notes_add(struct file_notes *notes, char *line);
/* Prints the notes, and frees them. */
void file_notes_say(struct file_notes *notes);

/* Each of the first two notes the files that differ, and returns whether it had to change anything.
 * The new specification gets the job's token. */
bool amender_compare_spec(struct amender *amender, const Wire__Job *old, Wire__Job *spec);
/* Takes the task, with its pins. old is NULL for one that is sent in any case. */
bool amender_compare_task(struct amender *amender, const Wire__Task *old, Wire__Task *task);
void amender_withdraw(struct amender *amender, uint64_t task);
void amender_redo(struct amender *amender, uint64_t task);
/* The offer that it is gathering, which has an amendment. It begins one if there is none. */
Wire__Offer *amender_offer(struct amender *amender);
bool amender_is_full(const struct amender *amender);
/* Returns once what it has gathered is durable. */
bool amender_send(struct amender *amender, struct session *session, struct error *error);
/* Drops what it has not sent. */
void amender_free(struct amender *amender);
