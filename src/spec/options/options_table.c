#include "spec/options/options_table.h"

#include "spec/options/options_storage.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define AT(field) .offset = offsetof(struct options_storage, field)
#define SET(field, value) .form = OPTIONS_SETS_BOOL, AT(field), .constant = (value)
#define CHOOSE(field, value) .form = OPTIONS_SETS_INT, AT(field), .constant = (value)
#define READS(how, kind, field) .form = OPTIONS_READS_##how, AT(field), .read = options_read_##kind
#define VALUE(kind, field) READS(VALUE, kind, field)
#define IGNORED .form = OPTIONS_IGNORED
#define REFUSED .form = OPTIONS_REFUSED

/* These match only in full, so that adding one never changes what an abbreviation means. */
static const struct options_row own_rows[] = {
    {"ledger", VALUE(name, options.ledger)},
    {"pool", SET(options.pool, true)},
    {"priority", VALUE(priority, options.job.priority)},
    {"no-ledger", SET(options.no_ledger, true)},
    {"resume-from", VALUE(name, options.resume_from)},
    {"output", VALUE(name, options.job.output)},
    {"setup", VALUE(name, options.job.setup)},
    {"function", VALUE(name, function)},
    {"source", VALUE(list, options.sources)},
    {"cflags", VALUE(text, options.cflags)},
    {"cpus", VALUE(cpus, needs)},
    {"mem", VALUE(mem, needs)},
    {"gpus", VALUE(gpus, needs)},
    {"need", VALUE(amount, needs)},
    {"lock", VALUE(name, options.job.lock)},
    {"seats", VALUE(name, seats)},
    {"agree", VALUE(count, options.job.agree)},
    {"compare", VALUE(name, options.job.compare)},
    {"copies", VALUE(count, options.job.copies)},
    {"balance", VALUE(balance, options.job.balance)},
    {"speculate", SET(options.job.speculate, true)},
    {"together", SET(options.job.as_one, true)},
    {"stop-before", VALUE(name, options.stop_before)},
    {"have", VALUE(amount, have)},
};

/* All the names of GNU parallel 20221122, because each of them can make a prefix ambiguous. */
static const struct options_row gnu_rows[] = {
    /* Input */
    {"arg-file argfile a", VALUE(list, arg_files)},
    {"arg-sep argsep", VALUE(name, arg_sep)},
    {"arg-file-sep argfilesep", VALUE(name, arg_file_sep)},
    {"link xapply", SET(options.feed.link, true)},
    {"null 0", SET(null, true)},
    {"delimiter d", VALUE(escaped, delimiter)},
    {"colsep col-sep C", VALUE(text, options.feed.colsep)},
    {"csv", SET(options.feed.csv, true)},
    {"header", VALUE(text, header)},
    {"skip-first-line skipfirstline", SET(options.feed.skip_first_line, true)},
    {"no-run-if-empty norunifempty r", SET(options.feed.skip_empty, true)},
    {"E", VALUE(text, options.feed.end_mark)},
    {"eof e", READS(OPTIONAL, text, options.feed.end_mark), .preset = ""},
    {"trim", VALUE(trim, options.feed.trim)},
    {"shuf", SET(options.feed.shuffle, true)},

    /* Several items in a task */
    {"max-args maxargs n", VALUE(batch, max_args)},
    {"max-replace-args maxreplaceargs N", VALUE(batch, max_replace_args)},
    {"L", VALUE(batch, max_replace_lines)},
    {"max-lines maxlines l", READS(NUMBER, lines, max_lines), .preset = "1"},
    {"max-chars maxchars s", VALUE(size, max_chars)},
    {"xargs", SET(options.feed.fill, true)},
    {"m", SET(multiple, true)},
    {"X", SET(multiple_context, true)},

    /* Replacement strings */
    {"I", VALUE(name, syntax.mark_item)},
    {"replace i", READS(OPTIONAL, text, syntax.mark_item), .preset = ""},
    {"extensionreplace er", VALUE(name, syntax.mark_no_extension)},
    {"basenamereplace bnr", VALUE(name, syntax.mark_base)},
    {"dirnamereplace dnr", VALUE(name, syntax.mark_directory)},
    {"basenameextensionreplace bner", VALUE(name, syntax.mark_stem)},
    {"seqreplace", VALUE(name, syntax.mark_seq)},
    {"slotreplace", VALUE(name, syntax.mark_slot)},
    {"plus", CHOOSE(syntax.plus, true)},
    {"quote q", CHOOSE(syntax.quote, true)},

    /* Output */
    {"keep-order keeporder k", SET(options.keep_order, true)},
    {"no-keep-order nokeeporder nok no-k", SET(options.keep_order, false)},
    {"group", SET(group, true)},
    {"ungroup u", SET(ungroup, true)},
    {"line-buffer line-buffered linebuffer linebuffered lb", SET(line_buffer, true)},
    {"tag", SET(tag, true)},
    {"tagstring tag-string", VALUE(escaped, tag_string)},
    {"results result res", VALUE(name, options.results)},
    {"files output-as-files outputasfiles", SET(options.files, true)},
    {"compress", SET(options.compress, true)},
    {"joblog jl", VALUE(name, options.joblog)},
    {"dry-run dryrun dr", SET(options.dry_run, true)},
    {"shell-quote shellquote shell_quote", SET(options.shell_quote, true)},
    {"v", SET(options.verbose, true)},
    {"silent", SET(silent, true)},
    {"verbose t", SET(options.trace, true)},
    {"progress", CHOOSE(options.progress, OPTIONS_PROGRESS)},
    {"eta", CHOOSE(options.progress, OPTIONS_ETA)},
    {"bar", CHOOSE(options.progress, OPTIONS_BAR)},
    {"total-jobs totaljobs total", VALUE(size, options.feed.stated_total)},

    /* Control */
    {"jobs j", VALUE(jobs, options.jobs)},
    {"max-procs maxprocs P", VALUE(jobs, options.jobs)},
    {"halt halt-on-error haltonerror", VALUE(halt, halt)},
    {"retries", VALUE(count, options.job.tries)},
    {"timeout", VALUE(timeout, options.job)},
    {"term-seq termseq", VALUE(kill_steps, kill_steps)},
    {"delay", VALUE(delay, options.job.delay_ms)},
    {"load", VALUE(load, options.load)},
    {"memfree", VALUE(size, options.job.min_free_bytes)},
    {"nice", VALUE(nice, options.job.nice)},
    {"workdir work-dir wd", VALUE(name, options.job.workdir)},
    {"tmpdir tempdir", VALUE(name, options.tmpdir)},
    {"process-slot-var processslotvar", VALUE(variable, options.job.slot_variable)},
    {"resume", SET(resume, true)},
    {"resume-failed resumefailed", SET(resume_failed, true)},
    {"retry-failed retryfailed", SET(retry_failed, true)},

    /* SSH hosts. Each has one connection anyway, and one that is down is left out. */
    {"sshlogin S", VALUE(list, options.logins.lists)},
    {"sshloginfile slf", VALUE(list, options.logins.files)},
    {"ssh", VALUE(name, options.logins.ssh)},
    {"controlmaster M", IGNORED},
    {"filter-hosts filterhosts filter-host", IGNORED},

    /* Streams */
    {"pipe spreadstdin", SET(pipe, true)},
    {"pipepart pipe-part", SET(options.blocks.in_place, true)},
    {"cat", CHOOSE(syntax.handover, WIRE__SYNTAX__HANDOVER__FILE)},
    {"fifo", CHOOSE(syntax.handover, WIRE__SYNTAX__HANDOVER__FIFO)},
    {"block block-size blocksize", VALUE(block, options.blocks.block_bytes)},
    {"recstart", VALUE(text, options.blocks.recstart)},
    {"recend", VALUE(text, options.blocks.recend)},
    {"regexp regex", SET(options.blocks.regexp, true)},
    {"remove-rec-sep removerecsep rrs", SET(options.blocks.remove_separators, true)},

    /* Files and variables for other machines */
    {"transfer", SET(transfer, true)},
    {"transferfile transfer-file transfer-files transferfiles tf", VALUE(list, transfers)},
    {"return", VALUE(list, returns)},
    {"trc", VALUE(list, round_trips)},
    {"cleanup", IGNORED},
    {"basefile bf", VALUE(list, options.basefiles)},
    {"env", VALUE(list, options.variables)},

    /* The program itself */
    {"profile J", VALUE(list, profiles)},
    {"plain", SET(plain, true)},
    {"help h", CHOOSE(options.action, OPTIONS_HELP)},
    {"version V", CHOOSE(options.action, OPTIONS_VERSION)},
    {"number-of-cpus numberofcpus", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"number-of-cores numberofcores", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"number-of-threads numberofthreads", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"max-line-length-allowed maxlinelengthallowed", CHOOSE(options.action, OPTIONS_MAX_CHARS)},
    {"min-version minversion", VALUE(min_version, options)},
    {"citation", CHOOSE(options.action, OPTIONS_NOTHING)},

    /* These change neither what runs nor what is printed. */
    {"will-cite willcite nn nonotice no-notice", IGNORED},
    {"gnu", IGNORED},
    {"exit x", IGNORED},

    /* Not supported */
    {"ssh-delay sshdelay", REFUSED},
    {"onall", REFUSED},
    {"nonall", REFUSED},
    {"hostgroups hgrp hostgrp hostgroup", REFUSED},
    {"rsync-opts rsyncopts", REFUSED},
    {"record-env recordenv", REFUSED},
    {"session", REFUSED},
    {"sql", REFUSED},
    {"sql-master sqlmaster", REFUSED},
    {"sql-worker sqlworker", REFUSED},
    {"sql-and-worker sqlandworker", REFUSED},
    {"rpl", REFUSED},
    {"parens", REFUSED},
    {"filter", REFUSED},
    {"template tmpl", REFUSED},
    {"linkinputsource xapplyinputsource", REFUSED},
    {"latest-line latestline ll", REFUSED},
    {"tmux", REFUSED},
    {"tmux-pane tmuxpane", REFUSED},
    {"ctag", REFUSED},
    {"ctagstring ctag-string", REFUSED},
    {"color colour", REFUSED},
    {"color-failed colour-failed colorfailed colourfailed color-fail colour-fail colorfail "
     "colourfail cf",
     REFUSED},
    {"compress-program use-compress-program usecompressprogram compressprogram", REFUSED},
    {"decompress-program use-decompress-program usedecompressprogram decompressprogram", REFUSED},
    {"tty", REFUSED},
    {"open-tty o", REFUSED},
    {"interactive p", REFUSED},
    {"limit", REFUSED},
    {"noswap", REFUSED},
    {"memsuspend", REFUSED},
    {"number-of-sockets numberofsockets", REFUSED},
    {"use-sockets-instead-of-threads usesocketsinsteadofthreads", REFUSED},
    {"use-cores-instead-of-threads usecoresinsteadofthreads", REFUSED},
    {"use-cpus-instead-of-cores usecpusinsteadofcores", REFUSED},
    {"semaphore", REFUSED},
    {"semaphore-timeout semaphoretimeout st", REFUSED},
    {"semaphore-name semaphorename id", REFUSED},
    {"fg", REFUSED},
    {"bg", REFUSED},
    {"wait", REFUSED},
    {"round-robin roundrobin round", REFUSED},
    {"block-timeout blocktimeout bt", REFUSED},
    {"tee", REFUSED},
    {"shard", REFUSED},
    {"bin", REFUSED},
    {"group-by groupby", REFUSED},
    {"shebang hashbang", REFUSED},
    {"_parset", REFUSED},
    {"embed", REFUSED},
    {"shell-completion shellcompletion", REFUSED},
    {"show-limits showlimits", REFUSED},
    {"bug", REFUSED},
    {"debug D", REFUSED},
    {"tollef", REFUSED},
    {"ctrl-c ctrlc", REFUSED},
    {"no-ctrl-c no-ctrlc noctrlc", REFUSED},
    {"g", REFUSED},
    {"B", REFUSED},
    {"F", REFUSED},
    {"H", REFUSED},
    {"T", REFUSED},
    {"U", REFUSED},
    {"W", REFUSED},
    {"Y", REFUSED},
};

enum match { MATCH_NONE, MATCH_PREFIX, MATCH_FULL };

static enum match match_row(const struct options_row *row, const char *name)
{
    const size_t size = strlen(name);
    enum match best = MATCH_NONE;
    for (const char *alias = row->names; *alias != '\0'; alias += strspn(alias, " ")) {
        const size_t alias_size = strcspn(alias, " ");
        if (size > 0 && size <= alias_size && memcmp(alias, name, size) == 0) {
            if (size == alias_size)
                return MATCH_FULL;
            best = MATCH_PREFIX;
        }
        alias += alias_size;
    }
    return best;
}

static const struct options_row *find_in_full(const struct options_row *rows, size_t count,
                                              const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (match_row(&rows[i], name) == MATCH_FULL)
            return &rows[i];
    return NULL;
}

static void add_usual_name(struct buffer *text, const struct options_row *row)
{
    const int size = (int)strcspn(row->names, " ");
    buffer_format(text, "%s%.*s", size == 1 ? "-" : "--", size, row->names);
}

static const struct options_row *find_by_prefix(const char *prefix, const char *typed,
                                                struct error *error)
{
    const struct options_row *found = NULL;
    struct buffer candidates = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(gnu_rows); i++) {
        if (match_row(&gnu_rows[i], prefix) == MATCH_NONE)
            continue;
        found = &gnu_rows[i];
        buffer_add_text(&candidates, count++ > 0 ? ", " : "");
        add_usual_name(&candidates, found);
    }
    if (count == 0)
        error_format(error, "unknown option --%s", typed);
    if (count > 1)
        error_format(error, "--%s is ambiguous: it could be %s", typed, candidates.data);
    buffer_free(&candidates);
    return count == 1 ? found : NULL;
}

static const struct options_row *unless_refused(const struct options_row *row, const char *dashes,
                                                const char *typed, struct error *error)
{
    if (!row || row->form != OPTIONS_REFUSED)
        return row;
    struct buffer usual = {0};
    add_usual_name(&usual, row);
    if (strcmp(usual.data + strspn(usual.data, "-"), typed) == 0)
        error_format(error, "GNU parallel's %s is not supported", usual.data);
    else
        error_format(error, "GNU parallel's %s%s (%s) is not supported", dashes, typed, usual.data);
    buffer_free(&usual);
    return NULL;
}

const struct options_row *options_table_find_long(const char *name, struct error *error)
{
    const struct options_row *row = find_in_full(own_rows, COUNT_OF(own_rows), name);
    if (row)
        return row;
    char *lower = alloc_string(name);
    for (char *letter = lower; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    row = find_in_full(gnu_rows, COUNT_OF(gnu_rows), lower);
    if (!row)
        row = find_by_prefix(lower, name, error);
    free(lower);
    return unless_refused(row, "--", name, error);
}

const struct options_row *options_table_find_short(char letter, struct error *error)
{
    const char name[] = {letter, '\0'};
    const struct options_row *row = find_in_full(gnu_rows, COUNT_OF(gnu_rows), name);
    if (!row)
        error_format(error, "unknown option -%s", name);
    return unless_refused(row, "-", name, error);
}
