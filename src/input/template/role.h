/* Judges what a program does with a word of its command line, from the words before it.
 *
 * The scan needs this for a value inside a quoted string with blanks: `mkdir 'run {}'` must get the
 * bare value, and `sh -c 'run {}'` a quoted one. A program that is not listed may be either. */
#pragma once

#include "input/template/scan_cursor.h"

enum role {
    ROLE_DATA,     /* a file name or a pattern, which no shell reads */
    ROLE_PRINTED,  /* an argument of echo or printf whose output no shell is seen to read */
    ROLE_UNKNOWN,  /* most likely data, but perhaps a script */
    ROLE_SCRIPT,   /* a shell reads it */
    ROLE_FRAGMENT, /* it is joined to other words, and a shell reads them all: `ssh host ls WORD` */
};

/* What is known of one simple command so far. A zeroed one is at the command's start. */
struct role_state {
    enum role arguments;
    bool has_program;
    bool has_shell;      /* a program that takes a script after -c */
    bool awaits_script;  /* the next word that is no option is a script */
    bool awaits_file;    /* the next word is the target of a redirection */
    unsigned until_join; /* if not 0, after this many more words the rest are fragments */
};

/* The role of the word that begins at the scan's position. */
enum role role_of_next_word(const struct role_state *state, const struct scan *scan);
/* The role of a here-document whose delimiter the scan has just passed. */
enum role role_of_document(const struct role_state *state, const struct scan *scan);
/* Takes note of a word, which begins at the scan's position, once its role has been asked for. */
void role_note_word(struct role_state *state, const struct scan *scan);
/* Takes note of the blank or the operator at the scan's position. */
void role_note_separator(struct role_state *state, const struct scan *scan);
