/* by_hash fetch|name FILE: knows only the file's hash and size, and asks the pool for the file, or
 * submits a job that names it. For pool_roles.bats. */
#include "base/console.h"
#include "client/pool/session.h"
#include "store/blob.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

static bool fetch(struct session *session, Wire__Blob *blob, struct error *error)
{
    struct deque blobs = {0};
    deque_push_back(&blobs, blob);
    struct fetch *fetched = NULL;
    const bool came = session_fetch(session, &blobs, &fetched, error);
    blob_transfer_release(fetched);
    return came;
}

static bool name(struct session *session, Wire__Blob *blob, struct error *error)
{
    Wire__File file = WIRE__FILE__INIT;
    file.name = "copy";
    file.blob = blob;
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.syntax = &syntax;
    spec.token = 1;
    spec.owner = "ann";
    spec.basefiles = (Wire__File *[]){&file};
    spec.n_basefiles = 1;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &spec;
    return session_store(session, MESSAGE(SUBMIT, submit, &submit), &(uint64_t){0}, error);
}

int main(int argc, char **argv)
{
    struct blob blob;
    if (argc != 3 || !blob_of_path(argv[2], &blob))
        return EXIT_FAILURE;
    Wire__Blob named = blob_to_wire(&blob);
    struct session session;
    struct error error;
    const bool done = session_open(&session, &error) &&
                      session_open_store(&session, NULL, &error) &&
                      (strcmp(argv[1], "fetch") == 0 ? fetch : name)(&session, &named, &error);
    session_close(&session);
    return done ? EXIT_SUCCESS : console_fail(&error);
}
