#include "daemon/replication.h"

#include "base/console.h"
#include "client/home.h"
#include "core/inspect.h"
#include "daemon/self_restart.h"
#include "host/clock.h"
#include "host/signals.h"
#include "replica/commit.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FOUNDING_WAIT_MS = 5000 };

static void note(const struct replication *replication, char *text)
{
    node_host_log(replication->host, text);
    free(text);
}

static void on_note(void *context, const char *text)
{
    node_host_log(((struct replication *)context)->host, text);
}

static void on_ended(void *context, enum replica_end end, const char *why)
{
    const struct replication *replication = context;
    if (end == REPLICA_DISMISSED)
        replica_home_log_out(replication->directory);
    on_note(context, why);
    if (end == REPLICA_RESTART && replication->stopping)
        _exit(0);
    if (end == REPLICA_RESTART)
        self_restart(&replication->host->daemon, guardian_process_id(replication->host->guardian));
    _exit(CONSOLE_FAILED);
}

static bool votes(const struct replica_view *view)
{
    const struct replica_member *self = replica_view_find(view, view->self);
    return self && self->votes;
}

static void note_changes(const struct replication *replication, const struct replica_view *old)
{
    const struct replica_view *view = &replication->view;
    const struct replica_member *leader = replica_view_find(view, view->leader);
    if (leader && leader->id != view->self && votes(view) &&
        (view->leader != old->leader || !votes(old)))
        note(replication, alloc_format("serving on port %u, as a standby for %s", replication->port,
                                       leader->description));
    for (size_t i = 0; view->leads && i < view->count; i++) {
        const struct replica_member *member = &view->members[i];
        const struct replica_member *before = replica_view_find(old, member->id);
        if (old->leads && before && member->votes &&
            (!before->votes || before->in_touch != member->in_touch))
            note(replication, alloc_format("the coordinator %s is %s", member->description,
                                           member->in_touch ? "standing by" : "out of touch"));
    }
}

static void tell_room(struct replication *replication)
{
    const struct replica_view *view = &replication->view;
    if (!replication->gateway || view->is_full == replication->told_full)
        return;
    replication->told_full = view->is_full;
    struct buffer names = {0};
    for (size_t i = 0; i < view->count; i++) {
        char *name = replica_view_word(&view->members[i], 0);
        if (view->members[i].is_full)
            buffer_format(&names, "%s%s", names.size ? ", " : "on ", name);
        free(name);
    }
    node_step(
        replication->host->node,
        &(struct event){EVENT_DISK, .disk_trouble = view->is_full ? buffer_text(&names) : NULL});
    buffer_free(&names);
}

static void on_changed(void *context)
{
    struct replication *replication = context;
    struct replica_view old = replication->view;
    const struct replica_view *view = &replication->view;
    replica_thread_view(replication->thread, &replication->view);
    note_changes(replication, &old);
    replica_view_free(&old);
    Wire__Coordinators *coordinators = replica_view_coordinators(view);
    const struct replica_member *leader = replica_view_find(view, view->leader);
    char *first = leader ? replica_view_word(leader, 1) : NULL;
    if (first && votes(view))
        replica_home_learn(&replication->home, replication->directory, coordinators, first);
    free(first);
    if (replication->gateway)
        gateway_announce(replication->gateway, coordinators);
    proto_free(coordinators);
    tell_room(replication);
    /* Where a majority is down, each must be able to start before any leads. */
    if (!replication->host->node && (replication->joins ? votes(view) : view->count != 1))
        daemon_process_ready(&replication->host->daemon);
    if (!replication->host->node && view->leads)
        node_host_stop(replication->host, NULL);
}

static void on_adopt(void *context, int fd, const char *address)
{
    const struct replication *replication = context;
    if (replication->gateway)
        gateway_adopt(replication->gateway, fd, address);
    else
        close(fd);
}

/* A wildcard's loopback address would lead another machine to itself. */
static void describe(struct replication *replication, const char *name, struct words *addresses)
{
    address_list(&replication->advertised, addresses);
    if (addresses->count > 1) {
        free(addresses->items[--addresses->count]);
        addresses->items[addresses->count] = NULL;
    }
    struct buffer text = {0};
    buffer_add_text(&text, name);
    for (size_t i = 0; i < addresses->count; i++)
        buffer_format(&text, " %s", addresses->items[i]);
    free(replication->description);
    replication->description = buffer_take(&text);
}

static void open_room(struct replication *replication)
{
    struct replica_room *room = &replication->room;
    room->reserve = alloc_format("%s/reserve", replication->directory);
    room->note = on_note;
    room->context = replication;
    pthread_mutex_init(&room->lock, NULL);
    replica_room_check(room);
}

static bool start_thread(struct replication *replication, struct error *error)
{
    struct node_host *host = replication->host;
    char *log_path = alloc_format("%s/" HOME_REPLICA_LOG, replication->directory);
    open_room(replication);
    replica_room_cover(&replication->room); /* until it begins to lead */
    replication->thread = replica_thread_start(
        &(struct replica_thread_parts){
            .owner = &host->loop,
            .log_path = log_path,
            .ledger = replication->ledger,
            .store = host->store,
            .room = &replication->room,
            .authority = &replication->home.authority,
            .description = replication->description,
            .listener = replication->listener,
            .is_running = host->node,
            .recovers = replication->recovers,
            .hooks = {replication, on_changed, on_adopt, on_note, on_ended}},
        error);
    free(log_path);
    if (replication->thread && host->capacity->slots) {
        replication->worker = (struct replica_worker){
            .host = host, .directory = replication->directory, .id = replication->home.id};
        replica_worker_start(&replication->worker);
    }
    replication->replicator.commit = replication->thread ? replica_thread_commit : NULL;
    replication->replicator.context = replication->thread;
    return replication->thread;
}

bool replication_prepare(struct replication *replication, const char *token, const char *name,
                         const char *listen, const char *advertise, struct error *error)
{
    if (!listen)
        return fail(error, "one of several coordinators needs --listen HOST:PORT");
    /* First, so that a mistake does not use up the token. */
    struct address bound;
    replication->listener = address_listen(&replication->host->loop, listen, &bound, error);
    if (replication->listener < 0 ||
        !address_advertise(&bound, advertise, &replication->advertised, error) ||
        (token &&
         !replica_home_join(replication->directory, replication->ledger, token, name, error)) ||
        !replica_home_read(&replication->home, replication->directory, error))
        return false;
    if (name && strcmp(name, replication->home.name) != 0)
        return fail(error, "this coordinator has joined as %s, and cannot become %s",
                    replication->home.name, name);
    replication->port = bound.port;
    Wire__Hello *capacity = replication->host->capacity;
    free(capacity->name);
    capacity->name = alloc_string(replication->home.name);
    struct words addresses = {0};
    describe(replication, capacity->name, &addresses);
    words_free(&addresses);
    return true;
}

/* For signals, whose hooks get only the host. A process has one. */
static struct replication *running;

static void check_signals_while_standing_by(void *context)
{
    struct node_host *host = context;
    for (int number; (number = signals_next(host->signals.fd));) {
        if (number == SIGTSTP) {
            signals_raise(number);
        } else if (number != SIGUSR1) {
            running->stopping = true;
            node_host_stop(host, NULL);
        }
    }
}

bool replication_stand_by(struct replication *replication, struct error *error)
{
    struct node_host *host = replication->host;
    running = replication;
    char *store = alloc_format("%s/store", replication->directory);
    char *voter_log = alloc_format("%s/vows.db", replication->directory);
    bool leads = node_host_open_store(host, store, true, 0, error) &&
                 loop_signals_start(&host->signals, &host->loop, check_signals_while_standing_by,
                                    host, error) &&
                 start_thread(replication, error);
    if (leads) {
        node_host_run(host);
        *error = (struct error){0};
        leads = !replication->stopping;
    }
    /* Nothing is applied between its first commit and those of its node. */
    if (leads)
        commit_export_voter_records(&replication->ledger->sql, voter_log);
    free(store);
    free(voter_log);
    return leads && sql_check(&replication->ledger->sql, error);
}

/* Returns how many coordinators the pool has enrolled. */
static size_t set_roll(struct replication *replication)
{
    struct buffer roll = {0};
    const struct gateway_node *node;
    for (size_t i = 0; (node = gateway_node_at(replication->gateway, i)); i++)
        if (node->role == LINK_COORDINATOR && !node->revoked)
            buffer_add(&roll, &node->id, sizeof node->id);
    const size_t count = roll.size / sizeof(uint64_t);
    replica_thread_set_roll(replication->thread, (uint64_t *)(void *)buffer_text(&roll), count);
    replication->roll_write = gateway_last_write(replication->gateway);
    buffer_free(&roll);
    return count;
}

/* Its own restart must not undo a request to stop. */
static void on_signal(void *context, int number)
{
    if (number != SIGUSR1)
        running->stopping = true;
    /* It leads on until it has heard its worker's goodbye, or its heir would wait for that. */
    if (number == SIGUSR1 || !replica_worker_leave(&running->worker))
        running->on_signal(context, number);
}

/* After a recovery or a restore, the pool has gone on without them and their workers. */
static void revoke_others(const struct replication *replication)
{
    const struct gateway_node *node;
    for (size_t i = 0; (node = gateway_node_at(replication->gateway, i)); i++)
        if (node->role == LINK_COORDINATOR && !node->revoked && node->id != replication->view.self)
            gateway_revoke(replication->gateway, node->name, &(struct error){0});
}

static void begin_to_lead(struct replication *replication)
{
    replica_room_cover(NULL);
    running = replication;
    replication->on_signal = replication->host->on_signal;
    replication->host->on_signal = on_signal;
    on_changed(replication);
    gateway_enrol_self(replication->gateway, replication->view.self);
    if (replication->recovers)
        revoke_others(replication);
    set_roll(replication);
    replica_thread_serve(replication->thread, true);
}

void replication_attach(struct replication *replication, struct gateway *gateway)
{
    replication->gateway = gateway;
    if (!replication->thread) {
        revoke_others(replication);
        return;
    }
    gateway_listen_elsewhere(gateway, replication->port, &replication->advertised);
    begin_to_lead(replication);
}

/* The node goes on as it is, so no task and no link notices. */
static bool found(struct replication *replication, struct error *error)
{
    struct node_host *host = replication->host;
    const struct timespec deadline =
        clock_timespec(clock_unix_us() + FOUNDING_WAIT_MS * UINT64_C(1000));
    if (pthread_rwlock_timedwrlock(&replication->replicator.lock, &deadline))
        return fail(error, "the coordinator's disk is too busy or full; try again");
    node_close_voter_log(host->node);
    struct words addresses = {0};
    replication->port = gateway_port(replication->gateway);
    replication->advertised = *gateway_advertised(replication->gateway);
    describe(replication, host->capacity->name, &addresses);
    const bool founded =
        replica_home_found(replication->directory, replication->ledger, host->capacity->name,
                           replication->description, &addresses, error);
    words_free(&addresses);
    /* From here on, a commit that went past the log would be lost to the others. */
    if (home_is_replica() &&
        !(founded && replica_home_read(&replication->home, replication->directory, error) &&
          ((replication->listener = gateway_give_up_listener(replication->gateway)) >= 0 ||
           fail_errno(error, "cannot pass on the pool's port")) &&
          start_thread(replication, error)))
        on_ended(replication, REPLICA_RESTART, error->text);
    if (founded)
        replica_thread_await_lease(replication->thread);
    pthread_rwlock_unlock(&replication->replicator.lock);
    if (founded) {
        node_step(host->node, &(struct event){.kind = EVENT_REPLICATED});
        begin_to_lead(replication);
    }
    return founded;
}

bool replication_expect_coordinator(struct replication *replication, struct error *error)
{
    return (replication->thread || found(replication, error)) &&
           (set_roll(replication) <= REPLICA_MAX_MEMBERS ||
            fail(error, "a pool has at most %d coordinators; `muster revoke` one that is gone",
                 REPLICA_MAX_MEMBERS));
}

void replication_confirm_lead(struct replication *replication)
{
    if (replication->thread)
        replica_thread_await_lease(replication->thread);
}

void replication_committed(struct replication *replication)
{
    if (!replication->thread || !replication->gateway)
        return;
    const uint64_t write = gateway_last_write(replication->gateway);
    if (write != replication->roll_write && gateway_is_durable(replication->gateway, write))
        set_roll(replication);
}

/* NULL if the pool would survive the loss of any one coordinator. */
static char *warning(const struct replica_view *view)
{
    size_t voters = 0, present = 0;
    for (size_t i = 0; i < view->count; i++) {
        voters += view->members[i].votes;
        present += view->members[i].votes && view->members[i].in_touch;
    }
    if (present > voters / 2 + 1)
        return NULL;
    if (voters < 3)
        return alloc_format("with %s, no loss is survived yet: that takes three",
                            voters == 2 ? "two coordinators" : "one coordinator");
    return alloc_format("only %zu of %zu coordinators are in touch, so no further loss is survived",
                        present, voters);
}

static Wire__NodeView *view_of(const struct replication *replication,
                               const struct replica_member *member)
{
    Wire__NodeView view = WIRE__NODE_VIEW__INIT;
    view.name = replica_view_word(member, 0);
    char *address = replica_view_word(member, 1);
    view.address = address ? address : view.address;
    view.state = !member->in_touch ? "lost" : member->votes ? "ready" : "joining";
    view.linked = member->in_touch;
    view.reason = member->is_full ? "its disk is full" : view.reason;
    view.parent = replication->home.name;
    view.depth = 1;
    view.version = proto_borrow(member->version);
    view.standby = true;
    Wire__NodeView *copy = proto_copy(&view);
    free(view.name);
    free(address);
    return copy;
}

/* A standby that has slots is listed as their worker, if that is there. */
static void list_standby(const struct replication *replication, const struct replica_member *member,
                         Wire__Response *page)
{
    Wire__NodeView *own = view_of(replication, member);
    size_t i = 0;
    while (i < page->n_nodes && strcmp(page->nodes[i]->name, own->name) != 0)
        i++;
    if (i == page->n_nodes && !page->more &&
        !inspect_name(node_core(replication->host->node), member->id)) {
        page->nodes[page->n_nodes++] = proto_copy(own);
    } else if (i < page->n_nodes) {
        Wire__NodeView *worker = page->nodes[i];
        Wire__NodeView both = strcmp(worker->state, "lost") == 0 ? *own : *worker;
        both.standby = true;
        both.address = own->address;
        both.state = member->in_touch && member->votes ? both.state : own->state;
        both.reason = own->reason[0] ? own->reason : both.reason;
        page->nodes[i] = proto_copy(&both);
        proto_free(worker);
    }
    proto_free(own);
}

void replication_list(const struct replication *replication, Wire__Response *page)
{
    if (!replication->thread)
        return;
    struct replica_view view;
    replica_thread_view(replication->thread, &view);
    for (size_t i = 0; i < page->n_nodes; i++) {
        Wire__NodeView *own = page->nodes[i], warned = *own;
        char *text = own->depth ? NULL : warning(&view);
        if (!text)
            continue;
        warned.reason = alloc_format("%s%s%s", own->reason, own->reason[0] ? "; " : "", text);
        page->nodes[i] = proto_copy(&warned);
        proto_free(own);
        free(warned.reason);
        free(text);
    }
    page->nodes = alloc_resize(page->nodes, page->n_nodes + view.count, sizeof(Wire__NodeView *));
    for (size_t i = 0; i < view.count; i++)
        if (view.members[i].id != view.self)
            list_standby(replication, &view.members[i], page);
    replica_view_free(&view);
}

bool replication_check_revocation(const struct replication *replication, const char *name,
                                  struct error *error)
{
    if (!replication->thread)
        return true;
    struct replica_view view;
    replica_thread_view(replication->thread, &view);
    uint64_t named = 0;
    for (size_t i = 0; i < view.count; i++) {
        const struct gateway_node *node = gateway_find(replication->gateway, view.members[i].id);
        if (node && strcmp(node->name, name) == 0)
            named = node->id;
        view.members[i].in_touch &= node && !node->revoked;
    }
    const bool spared = !named || replica_may_revoke(view.members, view.count, named);
    replica_view_free(&view);
    return spared || fail(error,
                          "without %s, no majority of the coordinators would be in touch; first "
                          "start or revoke those that `muster nodes` shows as lost, or add another",
                          name);
}

void replication_begin_stop(struct replication *replication)
{
    replication->stopping = replication->room.gives_up = true;
    replica_worker_stop(&replication->worker);
    if (replication->thread)
        replica_thread_serve(replication->thread, false);
}

void replication_stop(struct replication *replication)
{
    /* Voter records may still be on their way. The node has finished, so it promises none of them.
     */
    pthread_rwlock_wrlock(&replication->replicator.lock);
    replica_thread_stop(replication->thread);
    replication->replicator.commit = NULL;
    pthread_rwlock_unlock(&replication->replicator.lock);
    replica_view_free(&replication->view);
    replica_home_free(&replication->home);
    free(replication->description);
    free(replication->room.reserve);
}
