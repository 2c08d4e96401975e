#include "store/service.h"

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
    MAX_BACKLOG_BYTES = 2 * BLOB_TRANSFER_WINDOW_BYTES,
    BATCH_BYTES = BLOB_TRANSFER_WINDOW_BYTES / 4,
};

struct want {
    struct blob blob;
    uint64_t offset;
    size_t size;
    bool relayed;
    uint8_t *bytes; /* NULL until they are read, and if they cannot be */
};

struct service {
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
    struct reading reading;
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
    const struct service *service = job->data;
    for (size_t i = 0; i < service->batch.count; i++)
        read_want(service->blob_transfer->store, deque_at(&service->batch, i));
}

static void answer(const struct service *service, const struct want *want)
{
    const struct blob_transfer_options *options = &service->blob_transfer->options;
    if (want->relayed && !want->bytes) {
        Wire__Transfer onward =
            blob_transfer_message(WIRE__TRANSFER__KIND__WANT, &want->blob, want->offset);
        onward.size = want->size;
        options->pass_on(options->context, service->peer_id, &onward);
        return;
    }
    Wire__Transfer transfer = blob_transfer_message(want->bytes ? WIRE__TRANSFER__KIND__PART
                                                                : WIRE__TRANSFER__KIND__MISSING,
                                                    &want->blob, want->offset);
    if (want->bytes)
        transfer.data = (ProtobufCBinaryData){want->size, want->bytes};
    /* MISSING is bulk too, so that it does not overtake the parts before it. */
    options->send(options->context, service->peer_id, &transfer, true);
}

static void send_batch(uv_work_t *job, int status)
{
    (void)status;
    struct service *service = job->data;
    struct blob_transfer *blob_transfer = service->blob_transfer;
    for (struct want *want; (want = deque_pop_front(&service->batch)); free_want(want))
        if (!service->closed)
            answer(service, want);
    if (service->closed)
        service_close(service);
    else
        service_proceed(service);
    blob_transfer_let_go(blob_transfer);
}

void service_proceed(struct service *service)
{
    const struct blob_transfer_options *options = &service->blob_transfer->options;
    if (service->batch.count > 0 || service->wants.count == 0 ||
        options->backlog_bytes(options->context, service->peer_id) > MAX_BACKLOG_BYTES)
        return;
    for (size_t bytes = 0; bytes < BATCH_BYTES && service->wants.count > 0;) {
        struct want *want = deque_pop_front(&service->wants);
        deque_push_back(&service->batch, want);
        bytes += want->size > BLOB_TRANSFER_MIN_CHARGE_BYTES ? want->size
                                                             : BLOB_TRANSFER_MIN_CHARGE_BYTES;
    }
    blob_transfer_queue(service->blob_transfer, &service->job, read_batch, send_batch);
}

void service_want(struct service *service, const struct blob *blob, uint64_t offset, uint64_t size,
                  bool relayed)
{
    if (size == 0 || size > BLOB_TRANSFER_PART_BYTES || offset > STORE_MAX_BLOB_BYTES ||
        service->wants.count >= MAX_WANTS)
        return;
    struct want *want = alloc_zeroed(1, sizeof *want);
    *want = (struct want){.blob = *blob, .offset = offset, .size = size, .relayed = relayed};
    deque_push_back(&service->wants, want);
    service_proceed(service);
}

struct service *service_open(struct blob_transfer *blob_transfer, uint64_t peer_id)
{
    struct service *service = alloc_zeroed(1, sizeof *service);
    service->blob_transfer = blob_transfer;
    service->peer_id = peer_id;
    service->job.data = service;
    return service;
}

void service_close(struct service *service)
{
    if (!service)
        return;
    service->closed = true;
    if (service->batch.count > 0)
        return;
    deque_free(&service->wants, free_want);
    deque_free(&service->batch, NULL);
    free(service);
}
