/* As mpi_loop.c, for two processes that ZeroMQ joins over loopback, with CURVE. */
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

enum { ROUND_TRIPS = 4000, BULK_MESSAGES = 200, KEY_BYTES = 41, TIMEOUT_MS = 60000 };

static char bytes[BULK_BYTES];

static void insist(long result)
{
    if (result >= 0)
        return;
    perror("zeromq_loop");
    exit(1);
}

static void swap(void *socket, int sends, size_t size)
{
    insist(sends ? zmq_send(socket, bytes, size, 0) : zmq_recv(socket, bytes, size, 0));
}

/* Seconds for each message of the client. The last is always answered. */
static double pass(void *socket, int client, size_t size, int count, int answered)
{
    const double start_s = stopwatch_s();
    for (int i = 1; i <= count; i++) {
        swap(socket, client, size);
        if (answered || i == count)
            swap(socket, !client, SMALL_BYTES);
    }
    return (stopwatch_s() - start_s) / count;
}

int main(void)
{
    char public[2][KEY_BYTES], secret[2][KEY_BYTES], address[64] = "";
    int ends[2];
    insist(zmq_curve_keypair(public[0], secret[0]));
    insist(zmq_curve_keypair(public[1], secret[1]));
    insist(pipe(ends));
    const pid_t server = fork();
    insist(server);
    const int client = server > 0;
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_PAIR);
    insist(zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){TIMEOUT_MS}, sizeof(int)));
    insist(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret[client], KEY_BYTES));
    if (client) {
        insist(zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public[1], KEY_BYTES));
        insist(zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, public[0], KEY_BYTES));
        insist(read(ends[0], address, sizeof address));
        insist(zmq_connect(socket, address));
    } else {
        insist(zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)));
        insist(zmq_bind(socket, "tcp://127.0.0.1:*"));
        insist(zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, address, &(size_t){sizeof address}));
        insist(write(ends[1], address, sizeof address));
    }
    pass(socket, client, SMALL_BYTES, WARM_UP, 1);
    const double round_trip_s = pass(socket, client, SMALL_BYTES, ROUND_TRIPS, 1);
    pass(socket, client, BULK_BYTES, BULK_MESSAGES / 5, 0);
    const double bulk_s = pass(socket, client, BULK_BYTES, BULK_MESSAGES, 0);
    zmq_close(socket);
    zmq_ctx_term(context);
    if (client) {
        printf("%.3f %.1f\n", round_trip_s * 1e6, BULK_BYTES / bulk_s / 1e6);
        insist(wait(NULL));
    }
    return 0;
}
