/* Passes messages of bytes between the ranks of an MPI job, for muster-mpi and libmuster.
 *
 * It is a table of calls so that a program can load it only when it finds itself under a
 * launcher, and needs no MPI otherwise. Every call comes from the thread that opened it. An
 * error inside MPI ends the whole job, as does the death of a rank. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define TRANSPORT_FILE "libmuster-mpi.so"
#define TRANSPORT_SYMBOL "muster_mpi_transport"

enum {
    TRANSPORT_VERSION = 1,
    TRANSPORT_MAX_MESSAGE_BYTES = 1 << 30,
    TRANSPORT_MAX_PAUSE_US = 5000,
};

struct transport;

struct transport_message {
    uint32_t from;
    const void *bytes; /* they last until the next receive */
    size_t size;
};

struct transport_calls {
    uint32_t version;
    /* Collective. communicator points to an MPI_Comm, which is duplicated; NULL means all ranks,
     * and starts MPI if the program has not. Returns NULL if MPI has been finalized, which
     * happens at exit if it was started here. */
    struct transport *(*open)(const void *communicator, uint32_t *rank, uint32_t *size);
    /* Copies the bytes, and never blocks. Messages from one rank to another stay in order. */
    void (*send)(struct transport *transport, uint32_t to, const void *bytes, size_t size);
    /* False if no message has come. */
    bool (*receive)(struct transport *transport, struct transport_message *message);
    /* Bytes that the rank has yet to receive. */
    size_t (*queued)(const struct transport *transport, uint32_t to);
    /* MPI can wait only by spinning, so callers sleep between receives. This moves sends along,
     * and returns how long to sleep: 0 amid traffic, and more as the silence grows. */
    uint32_t (*pause_us)(struct transport *transport);
    /* Collective. Messages that are not yet received are dropped. */
    void (*close)(struct transport *transport);
    /* Ends every rank. */
    void (*abort)(struct transport *transport, int status);
};

extern const struct transport_calls muster_mpi_transport;

/* As alloc_failed(), which this folder does not link. */
static inline _Noreturn void transport_out_of_memory(void)
{
    fputs("muster: out of memory\n", stderr);
    abort();
}
