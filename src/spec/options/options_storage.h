/* This is private to the files behind options.h. It holds the options as they were typed, and
 * declares the two steps that read them: scanning and settling. */
#pragma once

#include "spec/options/options_values.h"

struct options_storage {
    struct options options;
    Wire__Syntax syntax;
    Wire__Halt halt;
    struct options_kill_steps kill_steps;
    struct options_amounts needs;
    struct options_amounts have;
    struct words texts;    /* values that are not in argv */
    struct words operands; /* what follows the options: the command, then the sources */
    struct words command;

    /* These take effect in options_settle(), since their meaning depends on other options. */
    struct words profiles;
    bool plain;
    const char *function;
    const char *seats;
    struct words arg_files;
    struct buffer links; /* --linkinputsource: a byte for each, 1 if it links */
    const char *arg_sep;
    const char *arg_file_sep;
    struct buffer delimiter; /* its data is NULL when none was given */
    bool null;               /* -0 */
    struct buffer tag_string;
    bool tag;
    const char *header;
    struct options_batch max_args;          /* -n */
    struct options_batch max_replace_args;  /* -N */
    struct options_batch max_lines;         /* -l */
    struct options_batch max_replace_lines; /* -L */
    uint64_t max_chars;
    bool multiple;         /* -m */
    bool multiple_context; /* -X */
    bool pipe;
    bool round_robin, tee;
    const char *shard, *bin;
    bool on_all_once; /* --nonall */
    bool tty, open_tty;
    bool color_tag;
    struct buffer color_tag_string;
    const char *unused; /* --decompress-program, since nothing compressed is read back */
    const char *debug;
    bool silent;
    bool group;
    bool ungroup;
    bool line_buffer;
    bool resume;
    bool resume_failed;
    bool retry_failed;
    bool transfer;
    struct words transfers;
    struct words returns;
    struct words round_trips; /* --trc */
};

/* Applies the options that start words, and adds the rest to the operands. The words must
 * outlive storage. */
bool options_scan(struct options_storage *storage, size_t count, char *const *words,
                  struct error *error);
/* The first part of options_settle(), which may change what the rest finds. */
bool options_settle_modes(struct options_storage *storage, struct error *error);
/* Completes storage->options from everything scanned, and refuses contradictions. */
bool options_settle(struct options_storage *storage, struct error *error);
