#include "store/part_server.h"

#include "base/deque.h"
#include "base/file.h"
#include "store/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A peer has 128 requests open, and perhaps some that it has cancelled. More are dropped. */
    MAX_WANTS = 4096,
    MAX_BACKLOG_BYTES = BLOB_TRANSFER_WINDOW_BYTES,
    BATCH_BYTES = BLOB_TRANSFER_WINDOW_BYTES / 8,
};

struct want {
    struct blob blob;
    uint64_t offset;
    size_t size;
    bool relayed;
    uint8_t *bytes; /* NULL until they are read, and if they cannot be */
};

struct part_server {
    struct blob_transfer *blob_transfer;
    uint64_t peer_id;
    struct deque wants;
    struct deque batch; /* the pool's, while it is not empty */
    uv_work_t job;
    bool closed;
};

static void free_want(void *item)
{
    struct want *want = item;
    free(want->bytes);
    free(want);
}

static bool read_part(int fd, struct want *want)
{
    return TEMP_FAILURE_RETRY(pread(fd, want->bytes, want->size, (off_t)want->offset)) ==
           (ssize_t)want->size;
}

static bool read_whole(struct store *store, struct want *want)
{
    struct catalog_reading reading;
    if (!catalog_start_reading(store, &want->blob, true, &reading))
        return false;
    const bool read = read_part(reading.fd, want);
    return catalog_end_reading(store, &want->blob, &reading) && read;
}

static bool read_arriving(struct store *store, struct want *want)
{
    char *path = catalog_path(store, AREA_PARTIAL, &want->blob);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    free(path);
    const bool read = fd >= 0 && read_part(fd, want);
    file_close(&fd);
    return read;
}

static void read_want(struct store *store, struct want *want)
{
    want->bytes = alloc_resize(NULL, want->size, 1);
    /* In this order, since the one is renamed to the other at any moment. */
    if (read_whole(store, want) ||
        (want->relayed && (read_arriving(store, want) || read_whole(store, want))))
        return;
    free(want->bytes);
    want->bytes = NULL;
}

static void read_batch(uv_work_t *job)
{
    const struct part_server *server = job->data;
    for (size_t i = 0; i < server->batch.count; i++)
        read_want(server->blob_transfer->store, deque_at(&server->batch, i));
}

static void answer(const struct part_server *server, const struct want *want)
{
    const struct blob_transfer_options *options = &server->blob_transfer->options;
    if (want->relayed && !want->bytes) {
        Wire__Transfer onward =
            blob_transfer_message(WIRE__TRANSFER__KIND__WANT, &want->blob, want->offset);
        onward.size = want->size;
        options->pass_on(options->context, server->peer_id, &onward);
        return;
    }
    Wire__Transfer transfer = blob_transfer_message(want->bytes ? WIRE__TRANSFER__KIND__PART
                                                                : WIRE__TRANSFER__KIND__MISSING,
                                                    &want->blob, want->offset);
    if (want->bytes)
        transfer.data = (ProtobufCBinaryData){want->size, want->bytes};
    /* MISSING is bulk too, so that it does not overtake the parts before it. */
    options->send(options->context, server->peer_id, &transfer, true);
}

static void send_batch(uv_work_t *job, int status)
{
    (void)status;
    struct part_server *server = job->data;
    struct blob_transfer *blob_transfer = server->blob_transfer;
    for (struct want *want; (want = deque_pop_front(&server->batch)); free_want(want))
        if (!server->closed)
            answer(server, want);
    if (server->closed)
        part_server_close(server);
    else
        part_server_proceed(server);
    blob_transfer_unref(blob_transfer);
}

void part_server_proceed(struct part_server *server)
{
    const struct blob_transfer_options *options = &server->blob_transfer->options;
    if (server->batch.count > 0 || server->wants.count == 0 ||
        options->backlog_bytes(options->context, server->peer_id) > MAX_BACKLOG_BYTES)
        return;
    for (size_t bytes = 0; bytes < BATCH_BYTES && server->wants.count > 0;) {
        struct want *want = deque_pop_front(&server->wants);
        deque_push_back(&server->batch, want);
        bytes += want->size > BLOB_TRANSFER_MIN_CHARGE_BYTES ? want->size
                                                             : BLOB_TRANSFER_MIN_CHARGE_BYTES;
    }
    blob_transfer_queue(server->blob_transfer, &server->job, read_batch, send_batch);
}

void part_server_want(struct part_server *server, const struct blob *blob, uint64_t offset,
                      uint64_t size, bool relayed)
{
    if (size == 0 || size > BLOB_TRANSFER_PART_BYTES || offset > STORE_MAX_BLOB_BYTES ||
        server->wants.count >= MAX_WANTS)
        return;
    struct want *want = alloc_zeroed(1, sizeof *want);
    *want = (struct want){.blob = *blob, .offset = offset, .size = size, .relayed = relayed};
    deque_push_back(&server->wants, want);
    part_server_proceed(server);
}

struct part_server *part_server_open(struct blob_transfer *blob_transfer, uint64_t peer_id)
{
    struct part_server *server = alloc_zeroed(1, sizeof *server);
    server->blob_transfer = blob_transfer;
    server->peer_id = peer_id;
    server->job.data = server;
    return server;
}

void part_server_close(struct part_server *server)
{
    if (!server)
        return;
    server->closed = true;
    if (server->batch.count > 0)
        return;
    deque_free(&server->wants, free_want);
    deque_free(&server->batch, NULL);
    free(server);
}
