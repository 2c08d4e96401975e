#include "node/replica/replica_thread.h"

#include "host/clock.h"
#include "loop/loop.h"
#include "node/local_db.h"
#include "node/replica/replica_applier.h"
#include "node/replica/replica_files.h"
#include "node/replica/replica_links.h"
#include "replica/commit.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* The log holds between one and two times this, in memory too. */
    SNAPSHOT_COMMITS = 4096,
    SNAPSHOT_BYTES = 16 << 20,
    /* A removal brings a standby's sweep sooner. */
    SWEEP_MS = 10 * 60 * 1000,
    ROOM_CHECK_MS = 1000,
    LAST_WORDS_MS = 50, /* for the vote that lets its heir lead */
};

struct proposal {
    Wire__Commit *commit;
    struct deque *loaded;
    bool done;
};

struct connection {
    int fd;
    char address[LINK_MAX_ADDRESS_BYTES + 1];
};

struct replica_thread {
    struct replica_thread_parts parts;
    struct thread thread;
    uv_loop_t loop;
    uv_async_t mail;
    _Atomic uint64_t lease_ms;
    atomic_bool serves;
    /* Under the lock. */
    struct deque proposals;
    struct deque connections;
    struct buffer roll;
    bool has_new_roll;
    bool is_told_to_stop;
    struct replica_view view; /* only the thread changes it */
    bool has_new_view;
    /* The thread's. */
    struct sql log;
    struct replica *replica;
    struct replica_links *links;
    struct replica_files *files;
    struct replica_applier applier;
    uv_timer_t tick;
    struct map proposed; /* by index */
    Wire__Coordinators *coordinators;
    char *excuse;
    uint64_t sweep_ms; /* when the next is due, or 0 if nothing has changed */
    uint64_t applied;
    uint64_t room_check_ms;
    uint64_t named_index; /* of the leader's ledger, when the store was last swept by it */
    bool is_full;
    bool stopping;
    enum replica_end end;
    struct error why; /* it has ended, once this has a code */
};

static void dial_members(struct replica_thread *self)
{
    const struct replica_view *view = &self->view;
    struct words addresses = {0};
    for (size_t i = 0; i < view->count; i++) {
        char *address;
        for (size_t rank = 1; view->members[i].id != view->self &&
                              (address = replica_view_word(&view->members[i], rank));
             rank++)
            words_adopt(&addresses, address);
    }
    /* A newcomer's first list of members may be older than the pool's. */
    const struct replica_member *own = replica_view_find(view, view->self);
    const struct words *known = &self->parts.authority->addresses;
    for (size_t i = 0; !(own && own->votes) && i < known->count; i++)
        if (!words_contain(&addresses, known->items[i]))
            words_add(&addresses, known->items[i]);
    replica_add_former_addresses(self->replica, &addresses);
    replica_links_dial(self->links, &addresses);
    words_free(&addresses);
}

/* After each call of the replica, and so before a message that gives up the lease can leave. */
static void publish_lease(struct replica_thread *self)
{
    const uint64_t lease_ms = replica_lease_ms(self->replica);
    if (lease_ms == self->lease_ms)
        return;
    pthread_mutex_lock(&self->thread.lock);
    self->lease_ms = lease_ms;
    pthread_cond_broadcast(&self->thread.wake);
    pthread_mutex_unlock(&self->thread.lock);
}

/* Not from within a hook of the links, since it may close some. */
static void publish_view(struct replica_thread *self)
{
    struct replica_view view;
    replica_view_of(&view, self->replica);
    if (!replica_view_equal(&view, &self->view)) {
        pthread_mutex_lock(&self->thread.lock);
        replica_view_free(&self->view);
        replica_view_copy(&self->view, &view);
        self->has_new_view = true;
        pthread_mutex_unlock(&self->thread.lock);
        thread_tell_loop(&self->thread);
        proto_free(self->coordinators);
        free(self->excuse);
        self->coordinators = replica_view_coordinators(&view);
        self->excuse = replica_view_excuse(&view);
        dial_members(self);
    }
    publish_lease(self);
}

static void on_last_words_said(uv_timer_t *timer)
{
    struct replica_thread *self = timer->data;
    if (self->stopping)
        uv_stop(&self->loop);
    else
        self->parts.hooks.ended(self->parts.hooks.context, self->end, self->why.text);
}

static void on_ended(void *context, enum replica_end end, const char *why)
{
    struct replica_thread *self = context;
    if (self->why.code)
        return;
    self->lease_ms = 0;
    self->serves = false;
    self->end = end;
    error_format(&self->why, "%s", why);
    uv_timer_start(&self->tick, on_last_words_said, LAST_WORDS_MS, 0);
}

static void on_failed(void *context, const char *why)
{
    const struct replica_thread_hooks *hooks = &((struct replica_thread *)context)->parts.hooks;
    hooks->ended(hooks->context, REPLICA_FAILED, why);
}

static void on_note(void *context, const char *text)
{
    const struct replica_thread_hooks *hooks = &((struct replica_thread *)context)->parts.hooks;
    hooks->note(hooks->context, text);
}

static bool may_sweep(const struct replica_thread *self, uint64_t index)
{
    return replica_may_sweep(self->replica, index) && !replica_files_is_copying(self->files);
}

static void watch_room(struct replica_thread *self)
{
    struct replica_room *room = self->parts.room;
    if (self->is_full != room->is_short) {
        self->is_full = !self->is_full;
        replica_set_full(self->replica, self->is_full);
        self->room_check_ms = clock_boot_ms() + ROOM_CHECK_MS;
        on_note(self, self->is_full ? "this coordinator's disk is full; it waits for room"
                                    : "this coordinator's disk has room again");
    }
    /* Then the write-ahead log is written over, and need not grow. */
    if (self->is_full)
        sqlite3_wal_checkpoint(self->log.handle, NULL);
    if (clock_boot_ms() < self->room_check_ms)
        return;
    self->room_check_ms = clock_boot_ms() + ROOM_CHECK_MS;
    if (self->is_full)
        replica_room_check(room);
    if (replica_ignored_leader(self->replica))
        replica_files_ask_named(self->files, replica_ignored_leader(self->replica),
                                self->named_index);
}

static void on_tick(uv_timer_t *timer)
{
    struct replica_thread *self = timer->data;
    watch_room(self);
    replica_tick(self->replica);
    publish_view(self);
    if (self->sweep_ms && clock_boot_ms() >= self->sweep_ms && may_sweep(self, self->applied)) {
        self->sweep_ms = 0;
        replica_applier_add(&self->applier, (struct replica_job){0});
    }
}

static void on_mail(uv_async_t *mail)
{
    struct replica_thread *self = mail->data;
    pthread_mutex_lock(&self->thread.lock);
    struct deque proposals = self->proposals;
    self->proposals = (struct deque){0};
    if (self->has_new_roll)
        replica_set_roll(self->replica, (const uint64_t *)(void *)buffer_text(&self->roll),
                         self->roll.size / sizeof(uint64_t));
    self->has_new_roll = false;
    const bool stops = self->is_told_to_stop && !self->stopping;
    pthread_mutex_unlock(&self->thread.lock);
    for (struct proposal *each; (each = deque_pop_front(&proposals));) {
        each->commit->unix_ms = clock_unix_us() / 1000;
        if (replica_propose(self->replica, each->commit))
            map_put(&self->proposed, each->commit->index, each);
    }
    deque_free(&proposals, NULL);
    self->stopping |= stops;
    if (stops && !replica_hand_over(self->replica))
        uv_stop(&self->loop);
    publish_lease(self);
}

static void on_job_done(void *context, struct replica_job *job)
{
    struct replica_thread *self = context;
    if (job->error.code)
        on_failed(self, job->error.text);
    if (job->copy)
        replica_files_installed(self->files);
    if (job->copy || (job->commit && job->commit->removes))
        self->sweep_ms = 1;
    else if (job->commit && !self->sweep_ms)
        self->sweep_ms = clock_boot_ms() + SWEEP_MS;
    struct proposal *proposal = job->commit ? map_take(&self->proposed, job->commit->index) : NULL;
    /* Once it has lost the lead, that index may hold another's commit. */
    if (proposal && !self->why.code) {
        pthread_mutex_lock(&self->thread.lock);
        while (job->loaded.count)
            deque_push_back(proposal->loaded, deque_pop_front(&job->loaded));
        proposal->done = true;
        pthread_cond_broadcast(&self->thread.wake);
        pthread_mutex_unlock(&self->thread.lock);
    }
    self->applied = job->applied;
    replica_files_applied(self->files, job->applied, job->commit && job->commit->removes);
    replica_applied(self->replica, job->applied);
    publish_view(self);
}

static uint64_t now_ms(void *context)
{
    (void)context;
    return clock_boot_ms();
}

static uint64_t draw(void *context)
{
    (void)context;
    return certificate_random_id();
}

static bool on_send(void *context, uint64_t to, const Wire__ReplicaMessage *message)
{
    return replica_links_send(((struct replica_thread *)context)->links, to, message, false);
}

static void on_apply(void *context, Wire__Commit *commit)
{
    replica_applier_add(&((struct replica_thread *)context)->applier,
                        (struct replica_job){.commit = commit});
}

static void on_fetch(void *context, uint64_t from, Wire__Blob *const *blobs, size_t count,
                     uint64_t index)
{
    replica_files_fetch(((struct replica_thread *)context)->files, from, blobs, count, index);
}

static void on_copy(void *context, uint64_t from)
{
    replica_files_copy(((struct replica_thread *)context)->files, from);
}

static void on_elected(void *context, Wire__Commit *first)
{
    struct replica_thread *self = context;
    self->applier.spares_files = true;
    replica_files_stop_copying(self->files);
    first->unix_ms = clock_unix_us() / 1000;
    first->start = self->parts.is_running ? 0 : certificate_random_id();
}

static Wire__ReplicaMessage on_greeting(void *context)
{
    return replica_knock(((struct replica_thread *)context)->replica);
}

static void on_received(void *context, const Wire__ReplicaMessage *message)
{
    struct replica_thread *self = context;
    if (message->body_case != WIRE__REPLICA_MESSAGE__BODY_TRANSFER &&
        message->body_case != WIRE__REPLICA_MESSAGE__BODY_COPY)
        replica_receive(self->replica, message);
    else if (message->generation == self->view.generation)
        replica_files_receive(self->files, message);
    publish_lease(self);
}

static void on_peer_changed(void *context, uint64_t peer, bool in_reach)
{
    replica_files_peer_changed(((struct replica_thread *)context)->files, peer, in_reach);
}

static bool on_offer(void *context, int fd, const char *address)
{
    struct replica_thread *self = context;
    if (!self->serves || clock_boot_ms() >= self->lease_ms)
        return false;
    struct connection *connection = alloc_zeroed(1, sizeof *connection);
    connection->fd = fd;
    snprintf(connection->address, sizeof connection->address, "%s", address);
    pthread_mutex_lock(&self->thread.lock);
    deque_push_back(&self->connections, connection);
    pthread_mutex_unlock(&self->thread.lock);
    thread_tell_loop(&self->thread);
    return true;
}

static void on_excuse(void *context, Wire__LinkReply *reply)
{
    const struct replica_thread *self = context;
    reply->standby = self->excuse;
    reply->coordinators = self->coordinators;
}

static void on_send_for_files(void *context, uint64_t to, Wire__ReplicaMessage *message, bool bulk)
{
    struct replica_thread *self = context;
    message->from = self->view.self;
    message->generation = self->view.generation;
    replica_links_send(self->links, to, message, bulk);
}

static size_t on_queued(void *context, uint64_t peer)
{
    return replica_links_queued(((struct replica_thread *)context)->links, peer);
}

static void on_fetched(void *context, bool succeeded)
{
    replica_fetched(((struct replica_thread *)context)->replica, succeeded);
}

static void on_cannot_store(void *context, const char *why)
{
    struct replica_thread *self = context;
    char *text = alloc_format("this coordinator falls behind until there is room: %s", why);
    on_note(self, text);
    free(text);
    replica_cannot_store(self->replica);
}

static void on_named(void *context, struct named_files named)
{
    struct replica_thread *self = context;
    if (!may_sweep(self, named.index)) {
        buffer_free(&named.bits);
        return;
    }
    self->named_index = named.index;
    replica_applier_add(&self->applier, (struct replica_job){.named = named});
}

static void on_copied(void *context, char *path)
{
    replica_applier_add(&((struct replica_thread *)context)->applier,
                        (struct replica_job){.copy = path});
}

static void close_parts(struct replica_thread *self)
{
    uv_timer_stop(&self->tick);
    uv_unref((uv_handle_t *)&self->mail);
    replica_applier_stop(&self->applier);
    replica_close(self->replica);
    replica_links_close(self->links);
    replica_files_close(self->files);
    self->stopping = true;
    loop_close(&self->loop);
}

static void *run(void *context)
{
    struct replica_thread *self = context;
    replica_room_cover(self->parts.room);
    publish_view(self);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    close_parts(self);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    struct replica_thread *self = news->data;
    const struct replica_thread_hooks *hooks = &self->parts.hooks;
    pthread_mutex_lock(&self->thread.lock);
    struct deque connections = self->connections;
    self->connections = (struct deque){0};
    const bool has_new_view = self->has_new_view;
    self->has_new_view = false;
    pthread_mutex_unlock(&self->thread.lock);
    if (has_new_view)
        hooks->changed(hooks->context);
    for (struct connection *each; (each = deque_pop_front(&connections)); free(each))
        hooks->adopt(hooks->context, each->fd, each->address);
    deque_free(&connections, NULL);
}

static void connection_free(void *pointer)
{
    close(((struct connection *)pointer)->fd);
    free(pointer);
}

static void thread_free(struct replica_thread *self)
{
    replica_links_free(self->links);
    free(self->files);
    sql_close(&self->log);
    replica_view_free(&self->view);
    proto_free(self->coordinators);
    free(self->excuse);
    map_free(&self->proposed, NULL);
    deque_free(&self->connections, connection_free);
    buffer_free(&self->roll);
    free(self);
}

static bool open_replica(struct replica_thread *self, struct error *error)
{
    const struct replica_thread_parts *parts = &self->parts;
    self->applied = commit_last_applied(&parts->ledger->sql);
    const struct replica_options options = {
        .log = &self->log,
        .description = parts->description,
        .applied = self->applied,
        .snapshot_commits = SNAPSHOT_COMMITS,
        .snapshot_bytes = SNAPSHOT_BYTES,
        /* So that of two survivors that both recover, the later holds. */
        .recover_as = parts->recovers ? clock_unix_us() / 1000 : 0,
        .known_addresses = &parts->authority->addresses,
        .hooks = {self, now_ms, draw, on_send, on_apply, on_fetch, on_copy, on_elected, on_ended}};
    return sql_check(&parts->ledger->sql, error) &&
           local_db_open(&self->log, parts->log_path, "PRAGMA synchronous = FULL", error) &&
           replica_applier_start(&self->applier, &self->loop, error) &&
           (self->replica = replica_open(&options, error));
}

struct replica_thread *replica_thread_start(const struct replica_thread_parts *parts,
                                            struct error *error)
{
    struct replica_thread *self = alloc_zeroed(1, sizeof *self);
    self->parts = *parts;
    if (!loop_init(&self->loop, error)) {
        close(parts->listener);
        free(self);
        return NULL;
    }
    uv_async_init(&self->loop, &self->mail, on_mail);
    uv_timer_init(&self->loop, &self->tick);
    self->mail.data = self->tick.data = self;
    uv_timer_start(&self->tick, on_tick, 0, REPLICA_TICK_MS);
    self->sweep_ms = 1;
    self->applier = (struct replica_applier){parts->ledger, parts->store, parts->room, self,
                                             .done = on_job_done};
    self->links =
        replica_links_open(&self->loop, parts->listener, parts->authority,
                           &(struct replica_links_hooks){self, on_greeting, on_received,
                                                         on_peer_changed, on_offer, on_excuse});
    self->files = replica_files_open(
        &self->loop, parts->store, parts->ledger->sql.name,
        &(struct replica_files_hooks){self, on_send_for_files, on_queued, on_fetched, on_copied,
                                      on_note, on_cannot_store, on_named});
    if (open_replica(self, error) &&
        thread_start(&self->thread, parts->owner, run, on_news, self, error))
        return self;
    close_parts(self);
    thread_free(self);
    return NULL;
}

void replica_thread_view(struct replica_thread *self, struct replica_view *view)
{
    pthread_mutex_lock(&self->thread.lock);
    replica_view_copy(view, &self->view);
    pthread_mutex_unlock(&self->thread.lock);
}

void replica_thread_await_lease(struct replica_thread *self)
{
    if (clock_boot_ms() < self->lease_ms)
        return;
    pthread_mutex_lock(&self->thread.lock);
    while (clock_boot_ms() >= self->lease_ms)
        pthread_cond_wait(&self->thread.wake, &self->thread.lock);
    pthread_mutex_unlock(&self->thread.lock);
}

void replica_thread_commit(void *context, Wire__Commit *commit, struct deque *loaded)
{
    struct replica_thread *self = context;
    struct proposal proposal = {.commit = commit, .loaded = loaded};
    pthread_mutex_lock(&self->thread.lock);
    deque_push_back(&self->proposals, &proposal);
    uv_async_send(&self->mail);
    while (!proposal.done)
        pthread_cond_wait(&self->thread.wake, &self->thread.lock);
    pthread_mutex_unlock(&self->thread.lock);
}

void replica_thread_set_roll(struct replica_thread *self, const uint64_t *ids, size_t count)
{
    pthread_mutex_lock(&self->thread.lock);
    buffer_clear(&self->roll);
    buffer_add(&self->roll, ids, count * sizeof *ids);
    self->has_new_roll = true;
    uv_async_send(&self->mail);
    pthread_mutex_unlock(&self->thread.lock);
}

void replica_thread_serve(struct replica_thread *self, bool serves)
{
    self->serves = serves;
}

void replica_thread_stop(struct replica_thread *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->thread.lock);
    self->is_told_to_stop = true;
    uv_async_send(&self->mail);
    pthread_mutex_unlock(&self->thread.lock);
    thread_join(&self->thread, THREAD_WAIT_FOR_EVER);
    thread_free(self);
}
