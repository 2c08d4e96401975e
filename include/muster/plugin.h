/* The interface of an application that `muster drive LIB.so` runs.
 *
 * A job is a sequence of job-parts. Each has one program, which runs once for each of its
 * data-parts, with that data-part as its standard input. What it prints is the result. A job-part
 * is asked for only when all results of the one before have been delivered, so its data may depend
 * on them.
 *
 * The library defines `muster_plugin`, and links with nothing of Muster's:
 *
 *     cc -shared -fPIC -o app.so app.c
 *
 * The calls come from one thread, in a process of their own on the submitter's machine. Driving a
 * job again makes the same calls again: a data-part with the same code and bytes as before is not
 * run, and its stored results are delivered. So a plug-in needs to save no state.
 *
 * A function that returns false ends the drive, and should first say why on standard error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MUSTER_PLUGIN_VERSION 1

/* Ids are the plug-in's own, from 0 up. This one says that there are no more. */
#define MUSTER_NO_PART (-1)

struct muster_plugin {
    uint32_t version; /* MUSTER_PLUGIN_VERSION */

    /* Optional, and called first. argv[0] is the library; the rest followed it on the command
     * line. They stay valid to the end. */
    bool (*begin)(int argc, char **argv);

    /* Job. */
    int64_t (*next_job_part)(void);
    /* The path of C source, LLVM IR or an executable, as for --source; or NULL to end the drive. It
     * must stay valid until the next call of any of these functions. */
    const char *(*code)(int64_t job_part);

    /* Data. All of a job-part's data is taken before its first result is delivered. */
    int64_t (*next_data_part)(int64_t job_part);
    /* Writes the data-part to the stream, and leaves that open. */
    bool (*data)(int64_t job_part, int64_t data_part, FILE *stream);

    /* Result. They come in the order of the data-parts. Under --copies N each data-part has N, from
     * different nodes, with duplicate from 0 to N - 1; otherwise it has one. The stream is a
     * seekable file, and Muster closes it. */
    bool (*result)(int64_t job_part, int64_t data_part, uint32_t duplicate, FILE *stream);

    /* Optional, and called last if the whole job has succeeded. */
    bool (*end)(void);
};

__attribute__((visibility("default"))) extern const struct muster_plugin muster_plugin;

#ifdef __cplusplus
}
#endif
