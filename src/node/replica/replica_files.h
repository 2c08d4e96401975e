/* Moves files between coordinators: those that commits name, and copies of the leader's ledger with
 * all of theirs. A file that the leader lacks is passed over. Either it is damaged there, or a
 * later commit has made it needless, without which the receiver cannot come to lead. */
#pragma once

#include "node/replica/named_files.h"
#include "store/blob_transfer.h"
#include "wire/replica.pb-c.h"

struct replica_files_hooks {
    void *context;
    /* The message lacks only its sender and generation. */
    void (*send)(void *context, uint64_t to, Wire__ReplicaMessage *message, bool bulk);
    size_t (*queued)(void *context, uint64_t peer);
    void (*fetched)(void *context, bool succeeded);
    /* Takes the path of a ledger_copy.h whose files are here. replica_files_installed() follows. */
    void (*copied)(void *context, char *path);
    void (*note)(void *context, const char *text);
    /* This disk has ended a fetch or a copy. */
    void (*cannot_store)(void *context, const char *why);
    /* Takes the answer to replica_files_ask_named(). */
    void (*named)(void *context, struct named_files named);
};

struct replica_files;

NEVER_NULL struct replica_files *replica_files_open(uv_loop_t *loop, struct store *store,
                                                    const char *ledger_path,
                                                    const struct replica_files_hooks *hooks);
void replica_files_peer_changed(struct replica_files *files, uint64_t peer, bool in_reach);
/* Takes a Transfer or a LedgerCopy. */
void replica_files_receive(struct replica_files *files, const Wire__ReplicaMessage *message);

/* These two are the hooks of replica/replica.h. */
void replica_files_fetch(struct replica_files *files, uint64_t from, Wire__Blob *const *blobs,
                         size_t count, uint64_t index);
void replica_files_copy(struct replica_files *files, uint64_t from);
/* Lets go of the files of the commits up to that one, which may have removed a job. */
void replica_files_applied(struct replica_files *files, uint64_t index, bool removes);
/* The peer answers only if it may have removed a job since its ledger was at that index. */
void replica_files_ask_named(struct replica_files *files, uint64_t from, uint64_t index);
void replica_files_installed(struct replica_files *files);
/* While it is, the store has files that nothing pins and the ledger does not name yet. */
bool replica_files_is_copying(const struct replica_files *files);
/* Gives up a copy that is under way, since a leader needs none. */
void replica_files_stop_copying(struct replica_files *files);

/* No hook follows. The caller frees it after the loop's end. */
void replica_files_close(struct replica_files *files);
