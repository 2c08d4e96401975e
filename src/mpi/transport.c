#include "mpi/transport.h"

#include <assert.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    TAG = 0,
    /* A sleep of an eighth of the silence so far delays a message by no more than that share. */
    PAUSE_DIVISOR = 8,
    SPIN_US = 30, /* an answer from an awake rank comes sooner than a sleep could end */
};

struct pending_send {
    void *bytes;
    size_t size;
    uint32_t to;
};

struct transport {
    MPI_Comm communicator;
    size_t *queued_bytes; /* for each rank */
    /* The sends in flight, in arrays that MPI_Testsome() can take. */
    MPI_Request *requests;
    MPI_Status *statuses;
    struct pending_send *sends;
    int *finished;
    int count;
    int capacity;
    void *received;
    uint64_t active_us;
};

static void *resize(void *memory, size_t count, size_t size)
{
    void *resized = realloc(memory, count ? count * size : 1);
    if (!resized)
        transport_out_of_memory();
    return resized;
}

static uint64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void reap_sends(struct transport *transport)
{
    int finished = 0;
    if (transport->count)
        MPI_Testsome(transport->count, transport->requests, &finished, transport->finished,
                     transport->statuses);
    if (finished <= 0)
        return;
    transport->active_us = now_us();
    int kept = 0;
    for (int i = 0; i < transport->count; i++) {
        const struct pending_send send = transport->sends[i];
        if (transport->requests[i] == MPI_REQUEST_NULL) {
            transport->queued_bytes[send.to] -= send.size;
            free(send.bytes);
        } else {
            transport->requests[kept] = transport->requests[i];
            transport->sends[kept++] = send;
        }
    }
    transport->count = kept;
}

static uint32_t transport_pause_us(struct transport *transport)
{
    reap_sends(transport);
    const uint64_t silence_us = now_us() - transport->active_us;
    if (silence_us < SPIN_US)
        return 0;
    const uint64_t pause_us = silence_us / PAUSE_DIVISOR;
    return pause_us < TRANSPORT_MAX_PAUSE_US ? (uint32_t)pause_us : TRANSPORT_MAX_PAUSE_US;
}

static void pause_briefly(struct transport *transport)
{
    nanosleep(&(struct timespec){.tv_nsec = transport_pause_us(transport) * 1000L}, NULL);
}

static bool is_complete(MPI_Request *request)
{
    int complete = 0;
    MPI_Test(request, &complete, MPI_STATUS_IGNORE);
    return complete;
}

static void finalize(int status, void *unused)
{
    (void)unused;
    int finalized = 0;
    MPI_Finalized(&finalized);
    /* It waits for the other ranks, which may be waiting for one that is failing. */
    if (!finalized && status == 0)
        MPI_Finalize();
}

static struct transport *transport_open(const void *communicator, uint32_t *rank, uint32_t *size)
{
    int initialized = 0, finalized = 0, level = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (finalized)
        return NULL;
    if (!initialized) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
        on_exit(finalize, NULL);
    }
    struct transport *transport = resize(NULL, 1, sizeof *transport);
    *transport = (struct transport){.active_us = now_us()};
    MPI_Request duplicated;
    MPI_Comm_idup(communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD,
                  &transport->communicator, &duplicated);
    while (!is_complete(&duplicated))
        pause_briefly(transport);
    MPI_Comm_set_errhandler(transport->communicator, MPI_ERRORS_ARE_FATAL);
    int own = 0, all = 0;
    MPI_Comm_rank(transport->communicator, &own);
    MPI_Comm_size(transport->communicator, &all);
    *rank = (uint32_t)own;
    *size = (uint32_t)all;
    transport->queued_bytes = resize(NULL, *size, sizeof(size_t));
    memset(transport->queued_bytes, 0, *size * sizeof(size_t));
    return transport;
}

static void make_room(struct transport *transport)
{
    transport->capacity = transport->capacity ? 2 * transport->capacity : 16;
    const size_t capacity = (size_t)transport->capacity;
    transport->requests = resize(transport->requests, capacity, sizeof(MPI_Request));
    transport->statuses = resize(transport->statuses, capacity, sizeof(MPI_Status));
    transport->sends = resize(transport->sends, capacity, sizeof(struct pending_send));
    transport->finished = resize(transport->finished, capacity, sizeof(int));
}

static void transport_send(struct transport *transport, uint32_t to, const void *bytes, size_t size)
{
    assert(size <= TRANSPORT_MAX_MESSAGE_BYTES);
    if (transport->count == transport->capacity)
        make_room(transport);
    void *copy = resize(NULL, size, 1);
    if (size)
        memcpy(copy, bytes, size);
    transport->sends[transport->count] = (struct pending_send){copy, size, to};
    transport->queued_bytes[to] += size;
    /* Synchronous, so that a send counts as queued until it is received. */
    MPI_Issend(copy, (int)size, MPI_BYTE, (int)to, TAG, transport->communicator,
               &transport->requests[transport->count++]);
    transport->active_us = now_us();
}

static bool transport_receive(struct transport *transport, struct transport_message *message)
{
    int found = 0, size = 0;
    MPI_Status status;
    reap_sends(transport);
    /* Open MPI looks first and polls the network afterwards, so only a second look is fresh. */
    for (int look = 0; look < 2 && !found; look++)
        MPI_Iprobe(MPI_ANY_SOURCE, TAG, transport->communicator, &found, &status);
    if (!found)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &size);
    transport->received = resize(transport->received, (size_t)size, 1);
    transport->active_us = now_us();
    /* The rest of a long message comes only when its sender next wakes. */
    MPI_Request request;
    MPI_Irecv(transport->received, size, MPI_BYTE, status.MPI_SOURCE, TAG, transport->communicator,
              &request);
    while (!is_complete(&request))
        pause_briefly(transport);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* returns at once; analysers know no other ending */
    *message =
        (struct transport_message){(uint32_t)status.MPI_SOURCE, transport->received, (size_t)size};
    return true;
}

static size_t transport_queued(const struct transport *transport, uint32_t to)
{
    return transport->queued_bytes[to];
}

static void drop_or_pause(struct transport *transport)
{
    struct transport_message dropped;
    if (!transport_receive(transport, &dropped))
        pause_briefly(transport);
}

/* A rank enters the barrier once all its sends are received, so none is in flight after it. */
static void transport_close(struct transport *transport)
{
    transport->active_us = now_us();
    while (transport->count)
        drop_or_pause(transport);
    MPI_Request barrier;
    MPI_Ibarrier(transport->communicator, &barrier);
    while (!is_complete(&barrier))
        drop_or_pause(transport);
    MPI_Comm_free(&transport->communicator);
    free(transport->queued_bytes);
    free(transport->requests);
    free(transport->statuses);
    free(transport->sends);
    free(transport->finished);
    free(transport->received);
    free(transport);
}

static void transport_abort(struct transport *transport, int status)
{
    MPI_Abort(transport->communicator, status);
}

const struct transport_calls muster_mpi_transport = {
    .version = TRANSPORT_VERSION,
    .open = transport_open,
    .send = transport_send,
    .receive = transport_receive,
    .queued = transport_queued,
    .pause_us = transport_pause_us,
    .close = transport_close,
    .abort = transport_abort,
};
