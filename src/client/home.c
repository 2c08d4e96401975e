#include "client/home.h"

#include "base/file.h"
#include "client/daemon_process.h"
#include "host/machine.h"
#include "host/sandbox/sandbox_policy.h"
#include "ledger/run_catalog.h"
#include "link/uplink.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

char *home_path(enum home_area area, const char *name, struct error *error)
{
    static const char *const areas[] = {
        [HOME_POOL] = "pool",  [HOME_USER] = "user",   [HOME_HOST] = "hosts/",
        [HOME_UP] = "up",      [HOME_STEPS] = "steps", [HOME_DRIVES] = "drives",
        [HOME_SPOOLS] = "tmp", [HOME_KEPT] = "kept",   [HOME_POOL_WORKER] = "pool/worker"};
    char *home = home_directory();
    if (!home) {
        error_format(error, "neither MUSTER_HOME nor HOME is set");
        return NULL;
    }
    char *host = area == HOME_HOST ? machine_name() : NULL;
    char *path =
        alloc_format("%s/%s%s%s%s", home, areas[area], host ? host : "", *name ? "/" : "", name);
    free(host);
    free(home);
    return path;
}

char *home_make(enum home_area area, struct error *error)
{
    char *path = home_path(area, "", error);
    if (!path || file_make_directories(path, 0700))
        return path;
    error_format_errno(error, "cannot create %s", path);
    free(path);
    return NULL;
}

void home_read_run_catalog(struct run_catalog *run_catalog)
{
    char *home = home_directory();
    if (home)
        run_catalog_read(run_catalog, home);
    free(home);
}

const char *home_tmpdir(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

pid_t home_find_daemon(enum home_area area)
{
    struct error no_home;
    char *directory = home_path(area, "", &no_home);
    const pid_t pid = directory ? daemon_process_find(directory) : 0;
    free(directory);
    return pid > 0 ? pid : 0;
}

const char *home_given_socket(void)
{
    const char *directory = getenv(SANDBOX_POLICY_SOCKET_VARIABLE);
    return directory && *directory ? directory : NULL;
}

char *home_find_local_socket(void)
{
    if (home_given_socket())
        return alloc_string(home_given_socket());
    static const enum home_area areas[] = {HOME_POOL, HOME_POOL_WORKER, HOME_HOST};
    struct error no_home;
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        if (home_find_daemon(areas[i]) && !(areas[i] == HOME_POOL && home_is_replica()))
            return home_path(areas[i], HOME_LOCAL_SOCKET, &no_home);
    return NULL;
}

/* NULL unless it exists. */
static char *existing(enum home_area area, const char *name)
{
    struct error no_home;
    char *path = home_path(area, name, &no_home);
    if (path && access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

bool home_is_replica(void)
{
    char *log = existing(HOME_POOL, HOME_REPLICA_LOG);
    const bool found = log;
    free(log);
    return found;
}

/* NULL unless it holds credentials. */
static char *enrolled(enum home_area area, const char *name, bool users_only)
{
    char *path = existing(area, name);
    struct uplink_identity identity;
    struct error not_enrolled;
    if (path && uplink_identify(path, &identity, &not_enrolled) &&
        (!users_only || identity.self.role != LINK_WORKER))
        return path;
    free(path);
    return NULL;
}

/* The directory to dial by, or NULL. */
static char *find_pool(bool users_only, bool *local)
{
    const bool serving = home_find_daemon(HOME_POOL);
    char *credentials = serving ? NULL : enrolled(HOME_USER, "", users_only);
    if (!credentials && home_is_replica())
        credentials = existing(HOME_POOL, HOME_REPLICA_LOGIN);
    if (!serving && !credentials)
        credentials = enrolled(HOME_HOST, "identity", users_only);
    *local = !credentials;
    return credentials ? credentials : existing(HOME_POOL, "gate");
}

char *home_find_pool(bool *local)
{
    return find_pool(false, local);
}

void home_list_enrolled(struct words *directories)
{
    char *login = enrolled(HOME_USER, "", false), *home = home_directory();
    if (login)
        words_adopt(directories, login);
    char *hosts = home ? alloc_format("%s/hosts", home) : NULL;
    struct dirent **entries = NULL;
    const int count = hosts ? scandir(hosts, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; free(entries[i++])) {
        char *path = alloc_format("%s/%s/identity", hosts, entries[i]->d_name);
        if (uplink_identify(path, &(struct uplink_identity){0}, &(struct error){0}))
            words_add(directories, path);
        free(path);
    }
    free(entries);
    free(hosts);
    free(home);
}

bool home_has_pool(void)
{
    bool local;
    char *directory = find_pool(true, &local);
    const bool found = directory;
    free(directory);
    return found;
}
