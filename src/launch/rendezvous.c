#include "launch/rendezvous.h"

#include "base/file.h"
#include "base/text.h"
#include "client/home.h"
#include "host/clock.h"
#include "link/socket_dir.h"
#include "link/token.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIGEST_BYTES_IN_KEY = 8, NOTE_MAX_BYTES = 16 << 20 };

struct rendezvous {
    struct launcher launcher;
    char *directory;
    char *key;     /* the token's file; a note's adds the rank */
    bool *settled; /* for each rank: it has come, or has its note */
    uint32_t awaited;
    uint64_t opened_ms; /* orders rank 0's notes */
};

struct rendezvous *rendezvous_open(const struct launcher *launcher, const struct digest *command,
                                   struct error *error)
{
    char *directory = home_make(HOME_STEPS, error);
    if (!directory)
        return NULL;
    /* srun's port tells a requeued job from its former self. */
    struct buffer key = {0};
    buffer_format(&key, "%" PRIu32 ".%" PRIu32 "-%" PRIu32 "-", launcher_number("SLURM_JOB_ID"),
                  launcher_number("SLURM_STEP_ID"), launcher_number("SLURM_SRUN_COMM_PORT"));
    for (size_t i = 0; i < DIGEST_BYTES_IN_KEY; i++)
        buffer_format(&key, "%02x", command->bytes[i]);
    struct rendezvous *rendezvous = alloc_zeroed(1, sizeof *rendezvous);
    *rendezvous = (struct rendezvous){*launcher,
                                      directory,
                                      buffer_take(&key),
                                      alloc_zeroed(launcher->size, sizeof(bool)),
                                      launcher->rank ? 0 : launcher->size - 1,
                                      clock_steady_ms()};
    return rendezvous;
}

const char *rendezvous_address(void)
{
    const char *chosen = getenv(RENDEZVOUS_VARIABLE);
    if (chosen && *chosen)
        return chosen;
    return launcher_number("SLURM_STEP_NUM_NODES") == 1 ? "127.0.0.1:0" : ":0";
}

bool rendezvous_post(struct rendezvous *rendezvous, const char *token, struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, token);
    const bool posted = socket_dir_write(rendezvous->directory, rendezvous->key, &text, error);
    buffer_free(&text);
    return posted;
}

bool rendezvous_admit(struct rendezvous *rendezvous, uint32_t rank)
{
    if (rank == 0 || rank >= rendezvous->launcher.size || rendezvous->settled[rank])
        return false;
    rendezvous->settled[rank] = true;
    if (--rendezvous->awaited == 0)
        socket_dir_remove(rendezvous->directory, rendezvous->key);
    return true;
}

static char *note_prefix(const struct rendezvous *rendezvous, const char *kind, uint32_t rank)
{
    return alloc_format("%s.%s.%" PRIu32 ".", rendezvous->key, kind, rank);
}

/* It gets its name only when it is whole. */
static bool leave_note(const struct rendezvous *rendezvous, const char *kind, uint32_t rank,
                       const struct buffer *text)
{
    char *prefix = note_prefix(rendezvous, kind, rank);
    char *draft = alloc_format("%s/.%s", rendezvous->directory, prefix);
    char *path =
        alloc_format("%s/%s%020" PRIu64, rendezvous->directory, prefix, rendezvous->opened_ms);
    const bool left =
        file_create(draft, O_TRUNC, 0600, text->data, text->size) && rename(draft, path) == 0;
    free(path);
    free(draft);
    free(prefix);
    return left;
}

static bool take_note(const struct rendezvous *rendezvous, const char *kind, struct buffer *text)
{
    char *prefix = note_prefix(rendezvous, kind, rendezvous->launcher.rank);
    char oldest[NAME_MAX + 1] = "";
    DIR *directory = opendir(rendezvous->directory);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (text_begins(entry->d_name, prefix) && (!*oldest || strcmp(entry->d_name, oldest) < 0))
            snprintf(oldest, sizeof oldest, "%s", entry->d_name);
    if (directory)
        closedir(directory);
    char *path = alloc_format("%s/%s", rendezvous->directory, oldest);
    const bool taken = *oldest && file_read_all(path, NOTE_MAX_BYTES, text);
    if (taken)
        unlink(path);
    free(path);
    free(prefix);
    return taken;
}

void rendezvous_call_off(struct rendezvous *rendezvous)
{
    for (uint32_t rank = 1; rendezvous->awaited; rank++)
        if (rendezvous_admit(rendezvous, rank))
            leave_note(rendezvous, "over", rank, &(struct buffer){0});
}

bool rendezvous_announce(const struct rendezvous *rendezvous, const struct buffer *text,
                         struct error *error)
{
    for (uint32_t rank = 1; rank < rendezvous->launcher.size; rank++)
        if (!leave_note(rendezvous, "input", rank, text))
            return fail_errno(error, "cannot write to %s", rendezvous->directory);
    return true;
}

/* NFS remembers that a name was missing until its directory is opened again. */
static void refresh(const struct rendezvous *rendezvous)
{
    DIR *directory = opendir(rendezvous->directory);
    if (directory)
        closedir(directory);
}

char *rendezvous_token(const struct rendezvous *rendezvous)
{
    refresh(rendezvous);
    char *path = alloc_format("%s/%s", rendezvous->directory, rendezvous->key);
    struct buffer text = {0};
    char *token = file_read_all(path, TOKEN_MAX_BYTES, &text) ? buffer_take(&text) : NULL;
    buffer_free(&text);
    free(path);
    return token;
}

bool rendezvous_is_called_off(const struct rendezvous *rendezvous)
{
    struct buffer empty = {0};
    const bool noted = take_note(rendezvous, "over", &empty);
    buffer_free(&empty);
    return noted;
}

bool rendezvous_hear(const struct rendezvous *rendezvous, struct buffer *text)
{
    return take_note(rendezvous, "input", text);
}

const char *rendezvous_directory(const struct rendezvous *rendezvous)
{
    return rendezvous->directory;
}

void rendezvous_close(struct rendezvous *rendezvous)
{
    if (!rendezvous)
        return;
    rendezvous_call_off(rendezvous);
    free(rendezvous->directory);
    free(rendezvous->key);
    free(rendezvous->settled);
    free(rendezvous);
}
