#include "daemon/replica_home.h"

#include "base/file.h"
#include "client/home.h"
#include "host/clock.h"
#include "link/socket_dir.h"
#include "link/token.h"
#include "link/uplink.h"
#include "replica/commit.h"
#include "replica/replica_log.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct paths {
    char *log;
    char *login;
    char *gate;
    char *voter_log;
};

static struct paths paths_in(const char *directory)
{
    return (struct paths){alloc_format("%s/" HOME_REPLICA_LOG, directory),
                          alloc_format("%s/" HOME_REPLICA_LOGIN, directory),
                          alloc_format("%s/gate", directory),
                          alloc_format("%s/vows.db", directory)};
}

static void paths_free(struct paths *paths)
{
    free(paths->log);
    free(paths->login);
    free(paths->gate);
    free(paths->voter_log);
}

static bool store_in(const struct credentials *credentials, const char *directory, const char *name,
                     struct error *error)
{
    int lock_fd = socket_dir_lock(directory, true, error);
    const bool stored = lock_fd >= 0 && credentials_store(credentials, directory, name, error);
    file_close(&lock_fd);
    return stored;
}

static bool create_log(const char *directory, const char *path, const struct replica_log_self *self,
                       const char *description, struct error *error)
{
    char *draft = alloc_format("%s.new", path);
    unlink(draft);
    struct sql sql;
    sql_open(&sql, draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sql_script(&sql, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    replica_log_create(&sql, self->id, self->name, self->generation, description);
    bool created = sql_check(&sql, error);
    sql_close(&sql);
    created = created && ((file_sync(draft) && rename(draft, path) == 0 && file_sync(directory)) ||
                          fail_errno(error, "cannot create %s", path));
    free(draft);
    return created;
}

static bool is_of_token(const struct credentials *credentials, const char *text)
{
    struct token token;
    if (!token_parse(text, &token, &(struct error){0}))
        return false;
    words_free(&token.addresses);
    const struct digest pin = certificate_pin(credentials->authority);
    return memcmp(&pin, &token.pin, sizeof pin) == 0;
}

bool replica_home_join(const char *directory, struct ledger *ledger, const char *token,
                       const char *name, struct error *error)
{
    struct paths paths = paths_in(directory);
    struct credentials held = {0};
    Wire__CoordinatorGrant *grant = NULL;
    bool joined = false;
    if (access(paths.log, F_OK) == 0 || access(paths.gate, F_OK) == 0) {
        joined = (access(paths.log, F_OK) == 0 &&
                  credentials_load(&held, paths.login, CREDENTIALS_OF_MEMBER, error) &&
                  is_of_token(&held, token)) ||
                 fail(error,
                      "this home has a pool already; move %s aside, or choose another MUSTER_HOME",
                      directory);
    } else if ((grant = uplink_enrol_coordinator(paths.login, token, name, error)) &&
               credentials_load(&held, paths.login, CREDENTIALS_OF_MEMBER, error)) {
        commit_prepare_ledger(&ledger->sql, 0, NULL);
        const struct replica_log_self self = {grant->id, grant->name,
                                              .generation = held.generation};
        joined =
            sql_check(&ledger->sql, error) && create_log(directory, paths.log, &self, NULL, error);
    }
    proto_free(grant);
    credentials_free(&held);
    paths_free(&paths);
    return joined;
}

bool replica_home_found(const char *directory, struct ledger *ledger, const char *name,
                        const char *description, const struct words *addresses, struct error *error)
{
    struct paths paths = paths_in(directory);
    /* A pool that was restored, and now grows again, must count as later than it was. */
    const struct replica_log_self self = {certificate_random_id(), proto_borrow(name),
                                          .generation = clock_unix_us() / 1000};
    struct credentials authority;
    bool founded = credentials_load(&authority, paths.gate, CREDENTIALS_OF_AUTHORITY, error);
    for (size_t i = 0; founded && i < addresses->count; i++)
        words_add(&authority.addresses, addresses->items[i]);
    authority.generation = self.generation;
    if (founded)
        commit_prepare_ledger(&ledger->sql, REPLICA_LOG_FOUNDING_INDEX, paths.voter_log);
    founded = founded && sql_check(&ledger->sql, error) &&
              store_in(&authority, paths.login, CREDENTIALS_OF_MEMBER, error) &&
              create_log(directory, paths.log, &self, description, error);
    if (ledger->sql.failed)
        sql_recover(&ledger->sql);
    credentials_free(&authority);
    paths_free(&paths);
    return founded;
}

static bool read_name(struct replica_home *home, const char *directory, const char *path,
                      struct error *error)
{
    struct sql sql;
    sql_open(&sql, path, SQLITE_OPEN_READWRITE);
    sql_script(&sql, "PRAGMA locking_mode = EXCLUSIVE");
    struct replica_log_self self;
    const bool read =
        replica_log_read_self(&sql, &self, error) &&
        (!self.dismissal[0] ||
         fail(error, "%s; to join again, move %s aside and use `muster serve --join TOKEN`",
              self.dismissal, directory));
    home->id = self.id;
    home->name = read ? alloc_string(self.name) : NULL;
    replica_log_self_free(&self);
    sql_close(&sql);
    return read;
}

/* A newcomer's gateway gets the key only now. Without the log, it would begin a pool of its own. */
static bool equip_gateway(const struct credentials *login, const char *gate, struct error *error)
{
    struct credentials authority = {login->key, login->certificate, .authority = login->authority};
    char *path = alloc_format("%s/" CREDENTIALS_OF_AUTHORITY, gate);
    const bool equipped =
        access(path, F_OK) == 0 || store_in(&authority, gate, CREDENTIALS_OF_AUTHORITY, error);
    free(path);
    return equipped;
}

bool replica_home_read(struct replica_home *home, const char *directory, struct error *error)
{
    struct paths paths = paths_in(directory);
    const bool read =
        read_name(home, directory, paths.log, error) &&
        credentials_load(&home->authority, paths.login, CREDENTIALS_OF_MEMBER, error) &&
        equip_gateway(&home->authority, paths.gate, error);
    paths_free(&paths);
    return read;
}

void replica_home_learn(const struct replica_home *home, const char *directory,
                        const Wire__Coordinators *coordinators, const char *first)
{
    struct paths paths = paths_in(directory);
    credentials_learn_in(paths.login, home->authority.authority, coordinators, first);
    paths_free(&paths);
}

void replica_home_log_out(const char *directory)
{
    struct paths paths = paths_in(directory);
    file_remove_tree(paths.login);
    paths_free(&paths);
}

void replica_home_free(struct replica_home *home)
{
    free(home->name);
    credentials_free(&home->authority);
}
