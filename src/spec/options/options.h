/* The command line of `muster run`, which is GNU parallel's with Muster's own options added. */
#pragma once

#include "client/input/brake.h"
#include "client/input/spreader.h"
#include "host/machine.h"
#include "host/pressure.h"
#include "input/perl/rules.h"
#include "input/sources/blocks.h"
#include "input/sources/feed.h"
#include "ssh/login.h"
#include "wire/job.pb-c.h"

/* The release of GNU parallel that is followed. */
enum { OPTIONS_GNU_VERSION = 20221122 };

enum options_action {
    OPTIONS_RUN,
    OPTIONS_HELP,
    OPTIONS_VERSION,
    OPTIONS_COUNT_CPUS,
    OPTIONS_COUNT_SOCKETS,
    OPTIONS_RECORD_VARIABLES,
    OPTIONS_COMPLETION,
    OPTIONS_MAX_CHARS,
    OPTIONS_MIN_VERSION,
    OPTIONS_EMBED,
    OPTIONS_BUG,
    OPTIONS_NOTHING
};
enum options_resume { OPTIONS_AFRESH, OPTIONS_RESUME, OPTIONS_RESUME_FAILED, OPTIONS_RETRY_FAILED };
enum options_progress { OPTIONS_PROGRESS_AUTO, OPTIONS_PROGRESS, OPTIONS_ETA, OPTIONS_BAR };

/* What the tasks have besides the run's standard output and error. */
enum options_sharing { OPTIONS_SHARES_NOTHING, OPTIONS_SHARES_INPUT, OPTIONS_SHARES_TERMINAL };

struct options_semaphore {
    bool given;
    const char *name;
    int64_t timeout_ms; /* then it goes on without a seat or, if this is negative, gives up */
    bool in_foreground, in_background, waits;
    bool is_passed; /* the run has its seat, or goes on without */
};

struct options;

/* What `muster drive`, `muster embedded` or a workflow adds to a run. */
struct options_drive {
    const char *drive_results; /* the directory that takes the tasks' standard output */
    /* A pool has numbered the job, and gets its tasks only after this has returned true. */
    bool (*numbered)(void *context, uint64_t job, uint64_t started_unix_us, struct error *error);
    /* Comes before the run is planned, and at rank 0 alone. False ends it with that status. */
    bool (*prepare)(void *context, const struct options *options, int *status);
    void *context;
    const struct graph_hooks *graph_hooks;
    int task_fd;   /* of a graph that is not open: see client/input/task_frames.h */
    int result_fd; /* if not 0, results go there as frames: see client/output/result_stream.h */
    struct executor *executor; /* or NULL: see client/executor/executor.h */
};

/* Strings are NULL when their option was not given. */
struct options {
    enum options_action action;
    uint32_t min_version;
    bool is_stand_in; /* set by `run`, if it was called through a link named parallel or sem */
    /* All but directory and needs_total; its syntax lacks columns, width and shell.
     * syntax and halt are never NULL, and kill_steps has GNU parallel's default. */
    Wire__Job job;
    struct feed_options feed;         /* all but shuffle_seed, spread and tmpdir */
    struct blocks_options blocks;     /* all but slots; used when job.syntax->stream */
    struct spreader_options spreader; /* all but is_dry */
    struct rules rules;
    struct words filters;
    struct words templates; /* FILE=NAME */

    struct options_semaphore semaphore;
    enum options_sharing sharing;
    enum machine_unit cpu_unit;
    const char *shell; /* in place of the calling one, or NULL */
    struct brake_options brake;
    struct pressure_limits pressure;

    const char *jobs;    /* -j as typed, for options_slots() */
    const char *load;    /* --load as typed, for options_load() */
    Wire__Amount **have; /* --have */
    size_t have_count;
    const char *tmpdir;
    struct words sources; /* --source */
    const char *cflags;
    struct words basefiles;
    struct words variables; /* --env: names, perhaps several with commas between them */
    bool all_variables;     /* --env-all */

    bool spread; /* -X, -m */
    bool keep_order;
    /* In a pool, -u and --line-buffer have the client read the output of running tasks. */
    enum { OPTIONS_FOLLOWS_NOTHING, OPTIONS_FOLLOWS_BYTES, OPTIONS_FOLLOWS_LINES } follows;
    const char *tag; /* a template, with escapes resolved; --tag alone is "" */
    const char *joblog;
    const char *results;
    const char *parset;
    bool files; /* --files */
    bool compress;
    const char *compressor;
    bool latest_line;
    bool dry_run;
    bool colors, colors_failed;
    bool shows_limits;
    bool verbose;     /* -v */
    bool trace;       /* -t */
    int shell_quotes; /* how often it was given; it implies dry_run */
    enum options_progress progress;

    struct login_options logins;
    bool host_groups;
    const char *rsync;     /* --rsync-opts */
    struct ranks *ranks;   /* set by `run`, if it is one of several */
    const char *rank_name; /* these three come with ranks */
    const struct slurm_allocation *rank_slurm_allocation;
    uint32_t rank_count;
    const char *stop_before; /* as typed */

    enum options_resume resume;
    const char *resume_from;
    const char *ledger;
    bool no_ledger;

    bool names_files; /* --header 0 */
    bool cleans_up;   /* the files of --template */
    bool on_all;

    bool pool;
    bool submit; /* set by that command, together with pool */
    bool exec;   /* the same; the job is then one program: see cli/run/pool_run.h */
    struct words after, after_any; /* numbers or names, perhaps several with commas between them */
    struct options_drive drive;

    struct options_storage *storage; /* owns what the fields point to, where argv does not */
};

/* Reads the profiles, $PARALLEL and then argv, which holds no program name and must outlive
 * the result. */
struct options *options_parse(size_t count, char *const *argv, struct error *error);
/* The same for a graph, whose tasks a program sends whole. */
struct options *options_parse_graph(size_t count, char *const *argv, struct error *error);
void options_free(struct options *options);
/* The text of --help. */
void options_describe(struct buffer *text);
/* Code with which bash or zsh completes the options of `parallel`. */
void options_write_completion(struct buffer *text);

enum { OPTIONS_SLOTS_MAX = 4096 };

/* Any form of -j, NULL included, as 1 to OPTIONS_SLOTS_MAX. A file is read at each call. */
bool options_slots(const char *jobs, uint32_t cpus, uint32_t *slots, struct error *error);
/* Appends -j as typed, or what the file that it names holds. */
bool options_jobs_text(const char *jobs, struct buffer *text, struct error *error);
bool options_load(const char *load, uint32_t cpus, double *max_load, struct error *error);
