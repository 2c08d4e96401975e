/* Turns the options of a run into all that it needs to start: its job, its source of tasks, its
 * ledger and its outputs. The commands that run or submit a job call it, and it starts no task. */
#pragma once

#include "client/input/source.h"
#include "client/lock/lock_endpoint.h"
#include "client/output/presenter.h"
#include "ledger/ledger.h"
#include "ledger/run_catalog.h"
#include "spec/options/options.h"
#include "store/tree.h"

struct plan {
    struct options *options;
    bool quiet;
    bool starts_joblog;      /* in a pool: the log is new, so no earlier job belongs to it */
    bool has_past_results;   /* tasks of the run that this one continues have succeeded */
    struct words strings;    /* owns what the spec points to, where the options do not */
    struct words command;    /* the spec's, with what --rpl defines written out */
    struct words file_names; /* the columns of --header 0 */
    const char *tmpdir;

    uint32_t cpus;
    Wire__Hello *capacity;
    struct words gpus;
    struct lock_endpoint lock_endpoint; /* of --lock */

    struct ranks *ranks;     /* NULL unless this is rank 0 of several */
    uint64_t stop_before_ms; /* the margin before Slurm's time limit */
    struct logins logins;
    bool has_hosts;         /* besides this machine; capacity's slots then guess at their sum */
    const char *host_slots; /* -j, for the agents */
    uint32_t own_slots;     /* 0, as is cpus, unless -S names this machine or it is a rank */

    Wire__Submit submit;
    Wire__Job *past_spec; /* of the run that this one continues, or NULL */
    struct job_templates job_templates;
    struct source source;
    struct presenter presenter;
    struct tree basefiles;
    struct words variables;
    Wire__ProcessSettings *settings;
    struct words abilities;
    Wire__Program **programs; /* a NULL follows the last */

    struct ledger *ledger; /* NULL in a dry run, and in a pool */
    bool recorded;         /* else the ledger is only a scratch one */
    struct run_catalog run_catalog;
    struct run_catalog_run entry; /* in the run catalog; its id is empty when there is none */
    const char *past_name;        /* what the skipped tasks are known from */
};

/* The plan needs plan_free() even after a failure. */
bool plan_make(struct plan *plan, struct options *options, bool quiet, struct error *error);
/* The part of plan_make() that opens the list or the stream. */
bool plan_open_list(struct plan *plan, struct error *error);
char *plan_keep(struct plan *plan, char *text);
void plan_free(struct plan *plan);

/* plan_capacity.c: the slots of this run, and whether a task fits this machine. */
bool plan_capacity(struct plan *plan, struct error *error);
/* plan_hosts.c: the part of plan_capacity() for -S. */
bool plan_hosts(struct plan *plan, struct error *error);
/* The same for ranks. */
bool plan_ranks(struct plan *plan, struct error *error);
/* For --hostgroups, once the plan has its hosts. */
bool plan_host_groups(struct plan *plan, struct error *error);
/* With a + between them. The caller frees it. */
char *plan_join_groups(const struct words *groups);
/* -j and each --have, as an agent's options take them. The caller frees the first. */
char *plan_describe_slots(const struct options *options);
void plan_describe_have(const struct options *options, struct words *have);
/* plan_pool.c: in place of plan_capacity(), for a run in a pool, which it asks. */
bool plan_pool(struct plan *plan, struct error *error);
/* plan_perl.c: writes out what --rpl and --parens define, before any template is parsed. */
bool plan_perl_rewrite(struct plan *plan, struct error *error);
/* The same file: gives the source what it must evaluate, once the templates are compiled. */
bool plan_perl(struct plan *plan, struct error *error);
/* plan_rsync.c: fails if --rsync-opts asks for something that staging does not do. */
bool plan_check_rsync(const struct plan *plan, struct error *error);
/* plan_ledger.c: finds the run to continue, if any, and opens the ledger. */
bool plan_ledger(struct plan *plan, struct error *error);
/* plan_joblog.c: takes what is finished from --joblog. */
bool plan_joblog(struct plan *plan, struct error *error);
/* plan_programs.c: reads --source into the spec, once the plan has its capacity. */
bool plan_programs(struct plan *plan, struct error *error);
/* The part of plan_stage() that stores and pins their code. */
bool plan_programs_stage(const Wire__Job *spec, struct store *store, struct error *error);
/* plan_stage.c: for tasks on other machines, adds the basefiles and variables to the spec. It
 * blocks, and the basefiles stay pinned until the store closes. For -S, set the spec's
 * login_directory first; any other job takes this process's environment and settings along. */
bool plan_stage(struct plan *plan, struct store *store, struct error *error);
/* Adds NAME=value for each of the names of one --env that is set. */
bool plan_add_variables(struct words *variables, const char *names, struct error *error);
/* plan_versions.c: for a resume that keeps results which were made under old.
 * When a program or a staged basefile differs, a plain --resume fails, and a repair says so. */
bool plan_check_versions(const struct plan *plan, const Wire__Job *old, struct error *error);
/* plan_dry_run.c: prints the commands, in place of running them. It counts those that it shows of
 * tasks that are left out. */
bool plan_dry_run(struct plan *plan, uint64_t *left_out, struct error *error);
