#include "store/check_server.h"

#include "store/catalog.h"
#include "store/part_checks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { IDLE_TICKS = 600, MAX_BLOBS = 4096, MAX_WAITING = 65536 };

struct check_request {
    uint64_t peer_id;
    uint64_t offset;
};

struct checked_blob {
    struct blob_key key;
    struct blob_transfer *blob_transfer; /* whose list has it, unless it is closed */
    struct deque waiting;
    uint32_t idle_ticks;
    bool closed;

    bool busy; /* then the fields below are the pool's */
    uv_work_t job;
    EVP_MD_CTX *digest;
    struct buffer checks;
    enum { CHECKS_OPEN, CHECKS_WHOLE, CHECKS_FAILED } state;
};

static void checked_blob_free(void *pointer)
{
    struct checked_blob *checked = pointer;
    checked->closed = true;
    if (checked->busy)
        return;
    deque_free(&checked->waiting, free);
    EVP_MD_CTX_free(checked->digest);
    buffer_free(&checked->checks);
    free(checked);
}

static uint64_t count_checks(const struct checked_blob *checked)
{
    return checked->checks.size / sizeof(struct part_check);
}

static void hash_part(struct checked_blob *checked, int fd, uint8_t *bytes)
{
    const off_t offset = (off_t)(count_checks(checked) * BLOB_TRANSFER_PART_BYTES);
    const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes, BLOB_TRANSFER_PART_BYTES, offset));
    if (got <= 0) {
        checked->state = CHECKS_FAILED; /* it has ended without reaching its hash */
        return;
    }
    blob_digest_add(checked->digest, bytes, (size_t)got);
    const struct part_check check = part_check_of(checked->digest);
    buffer_add(&checked->checks, &check, sizeof check);
    if (memcmp(&check, checked->key.blob.hash, sizeof check) == 0)
        checked->state = CHECKS_WHOLE;
    else if (got < BLOB_TRANSFER_PART_BYTES)
        checked->state = CHECKS_FAILED;
}

static void hash_page(uv_work_t *job)
{
    struct checked_blob *checked = job->data;
    struct store *store = checked->blob_transfer->store;
    struct catalog_reading reading;
    if (!catalog_start_reading(store, &checked->key.blob, true, &reading)) {
        checked->state = CHECKS_FAILED;
        return;
    }
    uint8_t *bytes = alloc_resize(NULL, BLOB_TRANSFER_PART_BYTES, 1);
    for (size_t i = 0; i < PART_CHECKS_PAGE && checked->state == CHECKS_OPEN; i++)
        hash_part(checked, reading.fd, bytes);
    free(bytes);
    if (!catalog_end_reading(store, &checked->key.blob, &reading))
        checked->state = CHECKS_FAILED;
}

static void answer(const struct blob_transfer *blob_transfer, const struct blob *blob,
                   struct check_request request, ProtobufCBinaryData checks)
{
    Wire__Transfer transfer =
        blob_transfer_message(WIRE__TRANSFER__KIND__CHECKS, blob, request.offset);
    transfer.data = checks;
    if (map_get(&blob_transfer->peers, request.peer_id))
        blob_transfer->options.send(blob_transfer->options.context, request.peer_id, &transfer,
                                    false);
}

/* False if the blob must be hashed further first. */
static bool try_to_answer(const struct checked_blob *checked, struct check_request request)
{
    const uint64_t first = request.offset / BLOB_TRANSFER_PART_BYTES;
    const uint64_t known = checked->state == CHECKS_FAILED ? 0 : count_checks(checked);
    if (first >= known && checked->state == CHECKS_OPEN)
        return false;
    ProtobufCBinaryData checks = {0};
    if (first < known)
        checks = (ProtobufCBinaryData){
            MIN(known - first, (uint64_t)PART_CHECKS_PAGE) * sizeof(struct part_check),
            (uint8_t *)checked->checks.data + first * sizeof(struct part_check)};
    answer(checked->blob_transfer, &checked->key.blob, request, checks);
    return true;
}

static void on_hashed(uv_work_t *job, int status);

static void serve(struct checked_blob *checked)
{
    if (checked->busy)
        return;
    for (size_t left = checked->waiting.count; left > 0; left--) {
        struct check_request *request = deque_pop_front(&checked->waiting);
        if (try_to_answer(checked, *request))
            free(request);
        else
            deque_push_back(&checked->waiting, request);
    }
    checked->busy = checked->waiting.count > 0;
    if (checked->busy)
        blob_transfer_queue(checked->blob_transfer, &checked->job, hash_page, on_hashed);
}

static void on_hashed(uv_work_t *job, int status)
{
    (void)status;
    struct checked_blob *checked = job->data;
    struct blob_transfer *blob_transfer = checked->blob_transfer;
    checked->busy = false;
    if (checked->closed)
        checked_blob_free(checked);
    else
        serve(checked);
    blob_transfer_unref(blob_transfer);
}

static void drop(struct checked_blob *checked)
{
    blob_map_remove(&checked->blob_transfer->checked_by_hash, &checked->key);
    checked_blob_free(checked);
}

static struct checked_blob *add_blob(struct blob_transfer *blob_transfer, const struct blob *blob)
{
    /* Whoever waits for the oldest goes on without its checks. */
    if (blob_transfer->checked.count == MAX_BLOBS)
        drop(deque_pop_front(&blob_transfer->checked));
    struct checked_blob *checked = alloc_zeroed(1, sizeof *checked);
    *checked = (struct checked_blob){.key.blob = *blob,
                                     .blob_transfer = blob_transfer,
                                     .job.data = checked,
                                     .digest = blob_digest_start()};
    blob_map_put(&blob_transfer->checked_by_hash, &checked->key);
    deque_push_back(&blob_transfer->checked, checked);
    return checked;
}

void check_server_want(struct blob_transfer *blob_transfer, uint64_t peer_id,
                       const struct blob *blob, uint64_t offset)
{
    struct checked_blob *checked = blob_map_get(&blob_transfer->checked_by_hash, blob);
    if (!checked)
        checked = add_blob(blob_transfer, blob);
    if (checked->waiting.count == MAX_WAITING)
        return;
    struct check_request *request = alloc_zeroed(1, sizeof *request);
    *request = (struct check_request){peer_id, offset};
    deque_push_back(&checked->waiting, request);
    checked->idle_ticks = 0;
    serve(checked);
}

void check_server_tick(struct blob_transfer *blob_transfer)
{
    for (size_t left = blob_transfer->checked.count; left > 0; left--) {
        struct checked_blob *checked = deque_pop_front(&blob_transfer->checked);
        /* One that has failed may be sent to the store again. */
        if (checked->busy ||
            (checked->state != CHECKS_FAILED && ++checked->idle_ticks < IDLE_TICKS))
            deque_push_back(&blob_transfer->checked, checked);
        else
            drop(checked);
    }
}

void check_server_close(struct blob_transfer *blob_transfer)
{
    deque_free(&blob_transfer->checked, checked_blob_free);
    map_free(&blob_transfer->checked_by_hash, NULL);
}
