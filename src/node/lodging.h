/* A job as it is kept on this node: its templates, its directory and its environment. */
#pragma once

#include "input/shortcut.h"
#include "node/recipe.h"
#include "store/store.h"

struct lodging {
    Wire__Job *spec;
    struct recipe recipe;
    struct shortcut *shortcut;
    char *environment_path; /* NULL while tasks have this process's environment */
    struct deque forges;    /* of its programs, as far as they are made */
    /* The rest is only for a job from elsewhere. */
    bool away;
    bool shell_missing; /* so it is looked for on PATH */
    char *directory;    /* of its tasks; NULL if each has a private one */
    char *base;         /* the private directory of --setup, or NULL */
    struct words made;  /* the names in base after --setup */
};

/* The lodging needs lodging_free() even after a failure. */
bool lodging_open(struct lodging *lodging, const Wire__Job *spec, bool away, struct error *error);
/* Blocks. For a job from elsewhere or with programs, once its basefiles are pinned, its programs
 * are ready and its environment_path is set. */
bool lodging_furnish(struct lodging *lodging, struct store *store, struct error *error);
/* Takes up the environment, and what --setup has left. */
bool lodging_settle(struct lodging *lodging, struct error *error);
/* Blocks. Removes its files. */
void lodging_vacate(const struct lodging *lodging);
void lodging_free(struct lodging *lodging);

/* Blocks. A new directory with the basefiles in it, or NULL. The caller frees and removes it. */
char *lodging_make_room(const struct lodging *lodging, struct store *store, struct error *error);
/* Blocks. Makes DIRECTORY/NAME appear in a room, unless a staged file has that name. */
bool lodging_link(const char *directory, const char *name, const char *room, struct error *error);
