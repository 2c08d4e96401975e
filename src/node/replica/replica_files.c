#include "node/replica/replica_files.h"

#include "node/replica/ledger_copy.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { BATCH_FILES = 4096 };

/* Pinned blobs, which are fetched a batch at a time. */
struct file_list {
    struct replica_files *files;
    void (*done)(struct replica_files *files, bool succeeded);
    uint64_t from;
    uint64_t index;
    struct fetch *fetch;
    size_t next;
    size_t batch;
    size_t singly_until; /* since the peer lacks one before that */
    size_t count;
    struct blob blobs[];
};

/* A copy of this ledger for a peer. */
struct offer {
    struct replica_files *files;
    uint64_t peer; /* 0 once it is not wanted */
    uv_work_t work;
    bool is_made;
    char *path;
    struct blob blob;
    struct error error;
};

struct named_offer {
    uint64_t peer; /* 0 unless it is being read */
    uv_work_t work;
    struct named_files named;
};

struct replica_files {
    uv_loop_t *loop;
    struct store *store;
    const char *ledger_path;
    struct replica_files_hooks hooks;
    struct blob_transfer *blob_transfer;
    struct file_list *of_commits; /* being fetched, or NULL */
    struct deque unapplied;       /* lists that are here */
    struct map offers;            /* by peer */
    struct named_offer named_offer;
    uint64_t last_removal; /* or the first commit that this process has applied */
    bool closed;
    struct {
        enum { COPY_NONE, COPY_ASKED, COPY_FETCHING, COPY_INSTALLING } state;
        uint64_t from;
        struct file_list *ledger;
        struct file_list *batch;
        char *path;
        struct sql sql;
        uint64_t cursor;
    } copy;
};

static void list_free(void *pointer)
{
    struct file_list *list = pointer;
    if (list && list->fetch)
        blob_transfer_release(list->fetch);
    for (size_t i = 0; list && i < list->count; i++)
        store_unpin(list->files->store, &list->blobs[i]);
    free(list);
}

static struct file_list *list_new(struct replica_files *files, uint64_t from, size_t capacity,
                                  void (*done)(struct replica_files *files, bool succeeded))
{
    struct file_list *list = alloc_zeroed(1, sizeof *list + capacity * sizeof *list->blobs);
    list->files = files;
    list->from = from;
    list->done = done;
    return list;
}

static void fetch_batch(struct file_list *list);

static void on_batch(void *context, struct fetch *fetch, const struct error *error)
{
    struct file_list *list = context;
    const bool is_lacking = error && blob_transfer_cause(fetch) == FETCH_SOURCE;
    if (error && blob_transfer_cause(fetch) == FETCH_DISK)
        list->files->hooks.cannot_store(list->files->hooks.context, error->text);
    if (is_lacking && list->batch > 1)
        list->singly_until = list->next + list->batch;
    else
        list->next += list->batch;
    const bool failed = error && !is_lacking;
    blob_transfer_release(fetch);
    list->fetch = NULL;
    if (failed || list->next == list->count)
        list->done(list->files, !failed);
    else
        fetch_batch(list);
}

static void fetch_batch(struct file_list *list)
{
    list->batch = MIN(list->count - list->next, list->next < list->singly_until ? 1 : BATCH_FILES);
    Wire__Blob *wires = alloc_zeroed(list->batch, sizeof *wires);
    Wire__Blob **pointers = alloc_zeroed(list->batch, sizeof(Wire__Blob *));
    for (size_t i = 0; i < list->batch; i++) {
        wires[i] = blob_to_wire(&list->blobs[list->next + i]);
        pointers[i] = &wires[i];
    }
    list->fetch = blob_transfer_fetch(list->files->blob_transfer, list->from, pointers, list->batch,
                                      false, on_batch, list);
    free(pointers);
    free(wires);
}

static void list_start(struct file_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        store_pin(list->files->store, &list->blobs[i]);
    fetch_batch(list);
}

static void on_files_of_commits(struct replica_files *files, bool succeeded)
{
    if (succeeded)
        deque_push_back(&files->unapplied, files->of_commits);
    else
        list_free(files->of_commits);
    files->of_commits = NULL;
    files->hooks.fetched(files->hooks.context, succeeded);
}

void replica_files_fetch(struct replica_files *files, uint64_t from, Wire__Blob *const *blobs,
                         size_t count, uint64_t index)
{
    list_free(files->of_commits);
    struct file_list *list = files->of_commits =
        count ? list_new(files, from, count, on_files_of_commits) : NULL;
    if (!list)
        return;
    list->index = index;
    for (size_t i = 0; i < count; i++)
        list->count += blob_from_wire(&list->blobs[list->count], blobs[i]);
    list_start(list);
}

void replica_files_applied(struct replica_files *files, uint64_t index, bool removes)
{
    if (removes || !files->last_removal)
        files->last_removal = index;
    while (files->unapplied.count &&
           ((const struct file_list *)deque_at(&files->unapplied, 0))->index <= index)
        list_free(deque_pop_front(&files->unapplied));
}

static void send_about_copy(struct replica_files *files, uint64_t to, Wire__LedgerCopy *copy)
{
    Wire__ReplicaMessage message = WIRE__REPLICA_MESSAGE__INIT;
    message.body_case = WIRE__REPLICA_MESSAGE__BODY_COPY;
    message.copy = copy;
    files->hooks.send(files->hooks.context, to, &message, copy->named.len);
}

static void send_copy(struct replica_files *files, uint64_t to, Wire__LedgerCopy__Kind kind,
                      const struct blob *blob)
{
    Wire__Blob wire = blob ? blob_to_wire(blob) : (Wire__Blob)WIRE__BLOB__INIT;
    Wire__LedgerCopy copy = WIRE__LEDGER_COPY__INIT;
    copy.kind = kind;
    copy.blob = blob ? &wire : NULL;
    send_about_copy(files, to, &copy);
}

void replica_files_ask_named(struct replica_files *files, uint64_t from, uint64_t index)
{
    Wire__LedgerCopy question = WIRE__LEDGER_COPY__INIT;
    question.kind = WIRE__LEDGER_COPY__KIND__WANT_NAMED;
    question.index = index;
    send_about_copy(files, from, &question);
}

static void read_named(uv_work_t *work)
{
    struct replica_files *files = work->data;
    named_files_read(&files->named_offer.named, files->ledger_path);
}

static void on_named_read(uv_work_t *work, int status)
{
    (void)status;
    struct replica_files *files = work->data;
    struct named_files *named = &files->named_offer.named;
    Wire__LedgerCopy answer = WIRE__LEDGER_COPY__INIT;
    answer.kind = WIRE__LEDGER_COPY__KIND__NAMED;
    answer.index = named->index;
    answer.named = (ProtobufCBinaryData){named->bits.size, (uint8_t *)named->bits.data};
    if (!files->closed)
        send_about_copy(files, files->named_offer.peer, &answer);
    buffer_free(&named->bits);
    files->named_offer.peer = 0;
}

static void receive_named(struct replica_files *files, uint64_t from, const Wire__LedgerCopy *copy)
{
    if (copy->kind == WIRE__LEDGER_COPY__KIND__NAMED && copy->index && copy->named.len) {
        struct named_files named = {.index = copy->index};
        buffer_add(&named.bits, copy->named.data, copy->named.len);
        files->hooks.named(files->hooks.context, named);
    } else if (copy->kind == WIRE__LEDGER_COPY__KIND__WANT_NAMED && !files->named_offer.peer &&
               copy->index < files->last_removal) {
        files->named_offer = (struct named_offer){.peer = from, .work.data = files};
        uv_queue_work(files->loop, &files->named_offer.work, read_named, on_named_read);
    }
}

void replica_files_installed(struct replica_files *files)
{
    sql_close(&files->copy.sql);
    list_free(files->copy.batch);
    list_free(files->copy.ledger);
    free(files->copy.path);
    files->copy = ((struct replica_files){0}).copy;
}

void replica_files_stop_copying(struct replica_files *files)
{
    if (files->copy.state != COPY_ASKED && files->copy.state != COPY_FETCHING)
        return;
    send_copy(files, files->copy.from, WIRE__LEDGER_COPY__KIND__DONE, NULL);
    replica_files_installed(files);
}

static void on_files_of_copy(struct replica_files *files, bool succeeded)
{
    list_free(files->copy.batch);
    struct file_list *list = files->copy.batch =
        list_new(files, files->copy.from, BATCH_FILES, on_files_of_copy);
    if (succeeded)
        list->count =
            ledger_copy_list_files(&files->copy.sql, &files->copy.cursor, list->blobs, BATCH_FILES);
    if (list->count) {
        list_start(list);
    } else if (!succeeded || files->copy.sql.failed) {
        replica_files_stop_copying(files);
    } else {
        send_copy(files, files->copy.from, WIRE__LEDGER_COPY__KIND__DONE, NULL);
        files->copy.state = COPY_INSTALLING;
        files->hooks.copied(files->hooks.context, alloc_string(files->copy.path));
    }
}

static void on_ledger(struct replica_files *files, bool succeeded)
{
    files->copy.path = succeeded ? store_path(files->store, files->copy.ledger->blobs) : NULL;
    if (files->copy.path)
        ledger_copy_open(&files->copy.sql, files->copy.path);
    on_files_of_copy(files, files->copy.path);
}

void replica_files_copy(struct replica_files *files, uint64_t from)
{
    if (from != files->copy.from)
        replica_files_stop_copying(files);
    if (files->copy.state == COPY_NONE) {
        files->copy.state = COPY_ASKED;
        files->copy.from = from;
        files->hooks.note(files->hooks.context, "fetching the leader's ledger and files");
    }
    if (files->copy.state == COPY_ASKED)
        send_copy(files, from, WIRE__LEDGER_COPY__KIND__WANT, NULL);
}

bool replica_files_is_copying(const struct replica_files *files)
{
    return files->copy.state != COPY_NONE;
}

static void offer_drop(void *pointer)
{
    struct offer *offer = pointer;
    if (offer)
        offer->peer = 0;
    if (!offer || !offer->is_made)
        return;
    if (offer->path) {
        store_unpin(offer->files->store, &offer->blob);
        unlink(offer->path);
    }
    free(offer->path);
    free(offer);
}

static void make_offer(uv_work_t *work)
{
    struct offer *offer = work->data;
    offer->path = ledger_copy_make(offer->files->ledger_path, offer->files->store, &offer->blob,
                                   &offer->error);
}

static void on_offer_made(uv_work_t *work, int status)
{
    (void)status;
    struct offer *offer = work->data;
    struct replica_files *files = offer->files;
    offer->is_made = true;
    if (!offer->peer) {
        offer_drop(offer);
    } else if (offer->path) {
        send_copy(files, offer->peer, WIRE__LEDGER_COPY__KIND__READY, &offer->blob);
    } else {
        error_wrap(&offer->error, "another coordinator cannot catch up: %s", offer->error.text);
        files->hooks.note(files->hooks.context, offer->error.text);
        offer_drop(map_take(&files->offers, offer->peer));
    }
}

static void receive_copy(struct replica_files *files, uint64_t from, const Wire__LedgerCopy *copy)
{
    struct offer *offer = map_get(&files->offers, from);
    struct blob blob;
    if (copy->kind == WIRE__LEDGER_COPY__KIND__DONE) {
        offer_drop(map_take(&files->offers, from));
    } else if (copy->kind == WIRE__LEDGER_COPY__KIND__WANT && !offer) {
        offer = alloc_zeroed(1, sizeof *offer);
        *offer = (struct offer){.files = files, .peer = from, .work.data = offer};
        map_put(&files->offers, from, offer);
        uv_queue_work(files->loop, &offer->work, make_offer, on_offer_made);
    } else if (copy->kind == WIRE__LEDGER_COPY__KIND__WANT && offer->is_made) {
        send_copy(files, from, WIRE__LEDGER_COPY__KIND__READY, &offer->blob);
    } else if (copy->kind == WIRE__LEDGER_COPY__KIND__READY && files->copy.state == COPY_ASKED &&
               from == files->copy.from && blob_from_wire(&blob, copy->blob)) {
        files->copy.state = COPY_FETCHING;
        files->copy.ledger = list_new(files, from, 1, on_ledger);
        files->copy.ledger->blobs[files->copy.ledger->count++] = blob;
        list_start(files->copy.ledger);
    }
}

void replica_files_receive(struct replica_files *files, const Wire__ReplicaMessage *message)
{
    if (message->body_case == WIRE__REPLICA_MESSAGE__BODY_TRANSFER)
        blob_transfer_receive(files->blob_transfer, message->from, message->transfer);
    else if (message->copy->kind >= WIRE__LEDGER_COPY__KIND__WANT_NAMED)
        receive_named(files, message->from, message->copy);
    else
        receive_copy(files, message->from, message->copy);
}

void replica_files_peer_changed(struct replica_files *files, uint64_t peer, bool in_reach)
{
    (in_reach ? blob_transfer_peer_up : blob_transfer_peer_down)(files->blob_transfer, peer);
    if (in_reach)
        return;
    offer_drop(map_take(&files->offers, peer));
    if (peer == files->copy.from)
        replica_files_stop_copying(files);
}

static void send_transfer(void *context, uint64_t peer, const Wire__Transfer *transfer, bool bulk)
{
    const struct replica_files_hooks *hooks = &((struct replica_files *)context)->hooks;
    Wire__ReplicaMessage message = WIRE__REPLICA_MESSAGE__INIT;
    message.body_case = WIRE__REPLICA_MESSAGE__BODY_TRANSFER;
    message.transfer = proto_borrow(transfer);
    hooks->send(hooks->context, peer, &message, bulk);
}

static size_t backlog_bytes(void *context, uint64_t peer)
{
    const struct replica_files_hooks *hooks = &((struct replica_files *)context)->hooks;
    return hooks->queued(hooks->context, peer);
}

struct replica_files *replica_files_open(uv_loop_t *loop, struct store *store,
                                         const char *ledger_path,
                                         const struct replica_files_hooks *hooks)
{
    struct replica_files *files = alloc_zeroed(1, sizeof *files);
    *files = (struct replica_files){
        .loop = loop, .store = store, .ledger_path = ledger_path, .hooks = *hooks};
    files->blob_transfer = blob_transfer_open(
        loop, store,
        &(struct blob_transfer_options){
            .context = files, .send = send_transfer, .backlog_bytes = backlog_bytes});
    return files;
}

void replica_files_close(struct replica_files *files)
{
    files->closed = true;
    replica_files_installed(files);
    list_free(files->of_commits);
    deque_free(&files->unapplied, list_free);
    map_free(&files->offers, offer_drop);
    blob_transfer_close(files->blob_transfer);
}
