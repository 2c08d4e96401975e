/* muster-mpi: carries streams between ranks, so that `muster` itself never links MPI, and never
 * forks after MPI_Init. It includes nothing from other folders, so that mpicc alone builds it. */
#include "mpi/bridge.h"
#include "mpi/transport.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { CHUNK_BYTES = 64 << 10, WINDOW_BYTES = 1 << 20, RECEIVES_IN_A_TURN = 64 };

static const struct transport_calls *const mpi = &muster_mpi_transport;

struct rank_stream {
    int socket;
    bool ended; /* nothing more will be read from the socket */
};

struct bridge {
    struct transport *transport;
    uint32_t first_peer;
    size_t count;
    size_t open;
    struct rank_stream *streams;
    struct pollfd *polls;
    /* Nothing else is received until its socket has taken it, which slows the senders. */
    struct transport_message undelivered;
    size_t addressee; /* its stream */
};

#ifdef __SANITIZE_ADDRESS__
/* MPI libraries leak by the megabyte. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return 1;
}
#endif

static uint32_t peer_of(const struct bridge *bridge, size_t index)
{
    return bridge->first_peer + (uint32_t)(index / BRIDGE_LANES);
}

/* A message is the number of its lane, and then the stream's bytes. */
static bool receive(struct bridge *bridge)
{
    struct transport_message *message = &bridge->undelivered;
    if (!mpi->receive(bridge->transport, message))
        return false;
    const unsigned char *bytes = message->bytes;
    bridge->addressee = (size_t)(message->from - bridge->first_peer) * BRIDGE_LANES + bytes[0];
    message->bytes = bytes + 1;
    message->size--;
    return true;
}

static void deliver(struct bridge *bridge)
{
    struct transport_message *message = &bridge->undelivered;
    for (int turn = 0; turn < RECEIVES_IN_A_TURN; turn++) {
        if (!message->size && !receive(bridge))
            return;
        const int socket = bridge->streams[bridge->addressee].socket;
        if (!message->size) {
            shutdown(socket, SHUT_WR);
            continue;
        }
        const ssize_t sent =
            send(socket, message->bytes, message->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            return;
        const size_t gone = sent < 0 ? message->size : (size_t)sent;
        message->bytes = (const char *)message->bytes + gone;
        message->size -= gone;
    }
}

/* A message with no bytes stands for the end of the stream. */
static void forward(struct bridge *bridge, size_t index)
{
    char chunk[CHUNK_BYTES];
    struct rank_stream *stream = &bridge->streams[index];
    const ssize_t size = recv(stream->socket, chunk + 1, sizeof chunk - 1, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    chunk[0] = (char)(index % BRIDGE_LANES);
    mpi->send(bridge->transport, peer_of(bridge, index), chunk, 1 + (size > 0 ? (size_t)size : 0));
    if (size <= 0) {
        stream->ended = true;
        bridge->open--;
    }
}

static void await_sockets(struct bridge *bridge)
{
    const struct timespec pause = {.tv_nsec = mpi->pause_us(bridge->transport) * 1000L};
    for (size_t i = 0; i < bridge->count; i++) {
        const uint32_t peer = peer_of(bridge, i);
        const bool reads =
            !bridge->streams[i].ended && mpi->queued(bridge->transport, peer) < WINDOW_BYTES;
        const bool writes = bridge->undelivered.size && bridge->addressee == i;
        bridge->polls[i] =
            (struct pollfd){.fd = reads || writes ? bridge->streams[i].socket : -1,
                            .events = (short)((reads ? POLLIN : 0) | (writes ? POLLOUT : 0))};
    }
    ppoll(bridge->polls, bridge->count, &pause, NULL);
}

static void carry(struct bridge *bridge)
{
    while (bridge->open) {
        deliver(bridge);
        await_sockets(bridge);
        for (size_t i = 0; i < bridge->count; i++)
            if ((bridge->polls[i].events & POLLIN) && (bridge->polls[i].revents & ~POLLOUT))
                forward(bridge, i);
    }
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    enum { FIRST_SOCKET = 3 };
    const size_t count = argc > FIRST_SOCKET ? (size_t)argc - FIRST_SOCKET : 0;
    if (!count || count != (size_t)BRIDGE_LANES * (number(argv[1]) ? 1 : number(argv[2]) - 1)) {
        fputs("muster-mpi is started by `mpirun -n 4 muster run ...`, and not by hand\n", stderr);
        return BRIDGE_MISUSED;
    }
    uint32_t rank = 0, size = 0;
    struct bridge bridge = {.transport = mpi->open(NULL, &rank, &size)};
    if (rank != number(argv[1]) || size != number(argv[2]))
        return BRIDGE_MISMATCHED;
    bridge.first_peer = rank ? 0 : 1;
    bridge.count = bridge.open = count;
    bridge.streams = calloc(count, sizeof *bridge.streams);
    bridge.polls = calloc(count, sizeof *bridge.polls);
    if (!bridge.streams || !bridge.polls)
        transport_out_of_memory();
    for (size_t i = 0; i < count; i++)
        bridge.streams[i].socket = (int)number(argv[FIRST_SOCKET + i]);
    carry(&bridge);
    mpi->close(bridge.transport);
    free(bridge.streams);
    free(bridge.polls);
    return 0;
}
