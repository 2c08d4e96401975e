/* These functions name the places under MUSTER_HOME, so that every command agrees on them. The
 * caller frees each path.
 *
 *     runs/            the ledgers of local runs
 *     builds/HASH/     programs that arrived over SSH
 *     programs/HOST/   what --source has built; see node/worker/build_cache.h
 *     drives/          the results of `muster drive`; see cli/drive/drive.h
 *     kept/NAME/       the results of named executors; see client/executor/kept_results.h
 *     steps/           where srun's ranks meet; see launch/rendezvous.h
 *     tmp/             nodes' temporary files, where $TMPDIR does not let programs run
 *     up/              the hosts that `muster up` has started
 *     pool/            a coordinator's: gate/ (authority, socket), ledger.db, store/, slurm/,
 *                      vows.db, hatch/, lock, log, log.old; one of several also has replica.db,
 *                      and login/, by which its home reaches whichever leads, and worker/, which
 *                      is to its slots what hosts/NAME/ is to a worker
 *     user/            credentials from `muster login`
 *     hosts/NAME/      a worker's, apart for each host that shares the home: identity/, cache/,
 *                      pocket-POOL.db (unacknowledged results), vows-POOL.db (a voter's log),
 *                      hatch/ (the local socket), seats/, paused, lock, log, log.old */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "host/home.h"

#include <sys/types.h>

#define HOME_LOCAL_SOCKET "hatch"
/* Only one of several coordinators has these. */
#define HOME_REPLICA_LOG "replica.db"
#define HOME_REPLICA_LOGIN "login"

enum home_area {
    HOME_POOL,
    HOME_POOL_WORKER,
    HOME_USER,
    HOME_HOST,
    HOME_UP,
    HOME_DRIVES,
    HOME_STEPS,
    HOME_SPOOLS,
    HOME_KEPT
};

/* name is "" for the area itself. Nothing is created. */
char *home_path(enum home_area area, const char *name, struct error *error);
/* The area's path, once it exists and is private. */
char *home_make(enum home_area area, struct error *error);
struct run_catalog;
/* The ledgers of local runs. With no home, the run catalog stays zeroed. */
void home_read_run_catalog(struct run_catalog *run_catalog);
/* $TMPDIR or /tmp, which is not the caller's to free. */
const char *home_tmpdir(void);

/* The `serve` of HOME_POOL or the `join` of HOME_HOST. 0 if none runs, and also if it runs on
 * another host that shares the home. */
pid_t home_find_daemon(enum home_area area);
/* Whether this home is one of several coordinators'. */
bool home_is_replica(void);
/* The local socket that a node has given to this task in place of a login, or NULL. */
const char *home_given_socket(void);
/* That, or the local socket (node/net/local_socket.h) of this home's `serve` or `join`, if one runs
 * on this host; or NULL. */
char *home_find_local_socket(void);
/* The directory to dial this home's pool by, or NULL. If local, it is the gateway's. */
char *home_find_pool(bool *local);
/* Appends each directory with credentials: the login's, and those of all hosts' workers. */
void home_list_enrolled(struct words *directories);
/* Whether this home has a pool whose jobs it may read, running or not. */
bool home_has_pool(void);
