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
#define HELP(where, value, text)                                                                   \
    .section = OPTIONS_HELP_##where, .argument = (value), .help = (text)
#define IGNORED .form = OPTIONS_IGNORED
#define REFUSED .form = OPTIONS_REFUSED

/* These match only in full, so that adding one never changes what an abbreviation means. */
static const struct options_row own_rows[] = {
    {"ledger", VALUE(name, options.ledger), HELP(RESUMING, "FILE", "record the run in FILE")},
    {"pool", SET(options.pool, true),
     HELP(POOL, NULL, "run on this home's pool; -j then caps each node")},
    {"priority", VALUE(priority, options.job.priority),
     HELP(POOL, "N", "a job with a higher one goes first; the default is 0")},
    {"name", VALUE(job_name, options.job.name),
     HELP(POOL, "NAME", "a name for the job, which commands take in place of its number")},
    {"max-running", VALUE(count, options.job.max_running),
     HELP(POOL, "N", "the most tasks that run at once, on all nodes together")},
    {"after", VALUE(list, options.after),
     HELP(POOL, "JOB[,JOB]", "start when those jobs have succeeded")},
    {"after-any", VALUE(list, options.after_any),
     HELP(POOL, "JOB[,JOB]", "start when those jobs have ended")},
    {"open", CHOOSE(options.job.open, true),
     HELP(POOL, NULL, "with submit: the job gets its tasks from `muster add`")},
    {"env-all", SET(options.all_variables, true),
     HELP(FILES, NULL, "take along the whole environment, which a pool stores")},
    {"no-ledger", SET(options.no_ledger, true), HELP(RESUMING, NULL, "do not record the run")},
    {"resume-from", VALUE(name, options.resume_from),
     HELP(RESUMING, "RUN", "resume that run, though the command has changed")},
    {"output", VALUE(name, options.job.output),
     HELP(OUTPUT, "TEMPLATE", "the task writes {out}, which gets this name on success")},
    {"setup", VALUE(name, options.job.setup),
     HELP(CONTROL, "COMMAND", "run once first; tasks inherit its environment")},
    {"function", VALUE(name, function),
     HELP(
         CONTROL, "PROGRAM:NAME",
         "call a C function in a lasting process, with the words of the command as its arguments")},
    {"source", VALUE(list, options.sources),
     HELP(CONTROL, "FILE", "C, LLVM IR or an executable; each node makes it ./NAME")},
    {"cflags", VALUE(text, options.cflags), HELP(CONTROL, "FLAGS", "for the compiler of --source")},
    {"cpus", VALUE(cpus, needs), HELP(CONTROL, "N", "the cores that each task reserves")},
    {"mem", VALUE(mem, needs), HELP(CONTROL, "SIZE", "the memory that each task reserves")},
    {"mem-limit", VALUE(size, options.job.memory_limit_bytes),
     HELP(CONTROL, "SIZE", "kill a task that uses more memory")},
    {"gpus", VALUE(gpus, needs), HELP(CONTROL, "N", "the GPUs that each task reserves")},
    {"need", VALUE(amount, needs),
     HELP(CONTROL, "NAME[=N]", "any other resource that each task reserves")},
    {"lock", VALUE(name, options.job.lock),
     HELP(CONTROL, "NAME", "each task holds this lock, as under `muster lock`")},
    {"seats", VALUE(name, seats), HELP(CONTROL, "N", "how many may hold that lock at once")},
    {"agree", VALUE(count, options.job.agree),
     HELP(CONTROL, "N", "accept a result once N nodes give it")},
    {"compare", VALUE(name, options.job.compare),
     HELP(CONTROL, "CMD", "judges whether two files agree")},
    {"copies", VALUE(count, options.job.copies),
     HELP(CONTROL, "N", "run each task on N nodes, and deliver every result")},
    {"balance", VALUE(balance, options.job.balance),
     HELP(CONTROL, "auto|arr|grr|rp|nn|nn-graph|sb", "whom an idle node asks for tasks")},
    {"speculate", SET(options.job.speculate, true),
     HELP(CONTROL, NULL, "idle slots duplicate the last tasks; the first success wins")},
    {"together", SET(options.job.as_one, true),
     HELP(CONTROL, NULL, "in a pool, all tasks start, restart and end as one")},
    {"stop-before", VALUE(name, options.stop_before),
     HELP(RANKS, "TIME", "how long before Slurm's time limit to stop; 0 for never")},
    {"have", VALUE(amount, have),
     HELP(CONTROL, "NAME=N", "what this machine has: cpus, mem, gpus or any other name")},
};

/* All the names of GNU parallel 20221122, because each of them can make a prefix ambiguous. */
static const struct options_row gnu_rows[] = {
    /* Input */
    {"arg-file argfile a", VALUE(list, arg_files),
     HELP(INPUT, "FILE", "a source, as :::: FILE is")},
    {"arg-sep argsep", VALUE(name, arg_sep)},
    {"arg-file-sep argfilesep", VALUE(name, arg_file_sep)},
    {"link xapply", SET(options.feed.link, true), HELP(INPUT, NULL, "pair sources item by item")},
    {"linkinputsource xapplyinputsource", VALUE(link, links)},
    {"null 0", SET(null, true), HELP(INPUT, NULL, "items end with NUL")},
    {"delimiter d", VALUE(escaped, delimiter), HELP(INPUT, "TEXT", "items end with TEXT")},
    {"colsep col-sep C", VALUE(text, options.feed.colsep),
     HELP(INPUT, "REGEX", "split items into columns {1} {2} ...")},
    {"csv", SET(options.feed.csv, true), HELP(INPUT, NULL, "split them as CSV")},
    {"header", VALUE(text, header), HELP(INPUT, ":", "the first item names the columns: {name}")},
    {"skip-first-line skipfirstline", SET(options.feed.skip_first_line, true)},
    {"no-run-if-empty norunifempty r", SET(options.feed.skip_empty, true),
     HELP(INPUT, NULL, "skip empty items")},
    {"E", VALUE(text, options.feed.end_mark)},
    {"eof e", READS(OPTIONAL, text, options.feed.end_mark), .preset = ""},
    {"trim", VALUE(trim, options.feed.trim), HELP(INPUT, "l|r|lr", "trim blanks")},
    {"shuf", SET(options.feed.shuffle, true), HELP(INPUT, NULL, "shuffle the items")},
    {"filter", VALUE(list, options.filters),
     HELP(INPUT, "PERL", "run only the tasks for which it is true")},

    /* Several items in a task */
    {"max-args maxargs n", VALUE(batch, max_args), HELP(INPUT, "N", "N items a task")},
    {"max-replace-args maxreplaceargs N", VALUE(batch, max_replace_args),
     HELP(INPUT, "N", "the same, and repeat the word around {}")},
    {"L", VALUE(batch, max_replace_lines), HELP(INPUT, "N", "the same, for N lines")},
    {"max-lines maxlines l", READS(NUMBER, lines, max_lines), .preset = "1"},
    {"max-chars maxchars s", VALUE(size, max_chars)},
    {"xargs", SET(options.feed.fill, true)},
    {"m", SET(multiple, true), HELP(INPUT, NULL, "as many items as fit")},
    {"X", SET(multiple_context, true),
     HELP(INPUT, NULL, "the same, and repeat the word around {}")},

    /* Replacement strings */
    {"I", VALUE(name, syntax.mark_item), HELP(REPLACEMENT, "TEXT", "spell {} as TEXT")},
    {"replace i", READS(OPTIONAL, text, syntax.mark_item), .preset = ""},
    {"extensionreplace er", VALUE(name, syntax.mark_no_extension)},
    {"basenamereplace bnr", VALUE(name, syntax.mark_base)},
    {"dirnamereplace dnr", VALUE(name, syntax.mark_directory)},
    {"basenameextensionreplace bner", VALUE(name, syntax.mark_stem)},
    {"seqreplace", VALUE(name, syntax.mark_seq)},
    {"slotreplace", VALUE(name, syntax.mark_slot)},
    {"plus", CHOOSE(syntax.plus, true),
     HELP(REPLACEMENT, NULL, "add {..} {/..} {%suffix} {/old/new} {##} and more")},
    {"rpl", VALUE(list, options.rules.definitions),
     HELP(REPLACEMENT, "'TAG PERL'", "let TAG stand for {= PERL =}")},
    {"parens", VALUE(name, options.rules.parens)},
    {"template tmpl", VALUE(template, options.templates),
     HELP(REPLACEMENT, "FILE=NAME", "fill in FILE for each task, and save it as NAME")},
    {"quote q", CHOOSE(syntax.quote, true),
     HELP(REPLACEMENT, NULL, "quote the command's own words")},

    /* Output */
    {"keep-order keeporder k", SET(options.keep_order, true),
     HELP(OUTPUT, NULL, "in the order of the input")},
    {"no-keep-order nokeeporder nok no-k", SET(options.keep_order, false)},
    {"group", SET(group, true)},
    {"ungroup u", SET(ungroup, true), HELP(OUTPUT, NULL, "as it comes")},
    {"line-buffer line-buffered linebuffer linebuffered lb", SET(line_buffer, true),
     HELP(OUTPUT, NULL, "a line at a time")},
    {"latest-line latestline ll", SET(options.latest_line, true),
     HELP(OUTPUT, NULL, "only the latest line of each task")},
    {"tag", SET(tag, true), HELP(OUTPUT, NULL, "start each line with the item")},
    {"tagstring tag-string", VALUE(escaped, tag_string),
     HELP(OUTPUT, "TEXT", "start each line with TEXT")},
    {"color colour", SET(options.colors, true),
     HELP(OUTPUT, NULL, "give each task's lines a colour")},
    {"color-failed colour-failed colorfailed colourfailed color-fail colour-fail colorfail "
     "colourfail cf",
     SET(options.colors_failed, true)},
    {"ctag", SET(color_tag, true)},
    {"ctagstring ctag-string", VALUE(escaped, color_tag_string)},
    {"tty", SET(tty, true), HELP(OUTPUT, NULL, "one task at a time, which may use the terminal")},
    {"open-tty o", SET(open_tty, true)},
    {"_parset", VALUE(name, options.parset)},
    {"results result res", VALUE(name, options.results),
     HELP(OUTPUT, "DIR|FILE.csv", "store each task's output (.tsv and .json too)")},
    {"files output-as-files outputasfiles", SET(options.files, true)},
    {"compress", SET(options.compress, true)},
    {"compress-program use-compress-program usecompressprogram compressprogram",
     VALUE(name, options.compressor)},
    {"decompress-program use-decompress-program usedecompressprogram decompressprogram",
     VALUE(name, unused)},
    {"joblog jl", VALUE(name, options.joblog),
     HELP(OUTPUT, "FILE", "log each task's time and exit status")},
    {"dry-run dryrun dr", SET(options.dry_run, true),
     HELP(OUTPUT, NULL, "print the commands instead")},
    {"shell-quote shellquote shell_quote", .form = OPTIONS_COUNTS, AT(options.shell_quotes),
     .constant = 8},
    {"v", SET(options.verbose, true), HELP(OUTPUT, NULL, "print the commands as well")},
    {"silent", SET(silent, true)},
    {"verbose t", SET(options.trace, true)},
    {"progress", CHOOSE(options.progress, OPTIONS_PROGRESS),
     HELP(OUTPUT, NULL, "show progress on standard error")},
    {"eta", CHOOSE(options.progress, OPTIONS_ETA),
     HELP(OUTPUT, NULL, "show it with the time that is left")},
    {"bar", CHOOSE(options.progress, OPTIONS_BAR), HELP(OUTPUT, NULL, "show it as a bar")},
    {"total-jobs totaljobs total", VALUE(size, options.feed.stated_total)},

    /* Control */
    {"jobs j", VALUE(jobs, options.jobs),
     HELP(CONTROL, "N|+N|-N|N%|0|FILE", "tasks at once; the default is one for each core")},
    {"max-procs maxprocs P", VALUE(jobs, options.jobs)},
    {"halt halt-on-error haltonerror", VALUE(halt, halt),
     HELP(CONTROL, "WHEN", "end early: now|soon,fail|success|done=N[%], as in now,fail=1")},
    {"retries", VALUE(count, options.job.tries), HELP(CONTROL, "N", "try a task up to N times")},
    {"timeout", VALUE(timeout, options.job),
     HELP(CONTROL, "TIME|N%", "stop a task after TIME, or N% of the median time")},
    {"term-seq termseq", VALUE(kill_steps, kill_steps)},
    {"delay", VALUE(delay, options), HELP(CONTROL, "TIME", "wait between starts")},
    {"load", VALUE(load, options.load), HELP(CONTROL, "N", "start tasks only below this load")},
    {"memfree", VALUE(size, options.job.min_free_bytes),
     HELP(CONTROL, "SIZE", "start tasks only with this memory free")},
    {"memsuspend", VALUE(size, options.pressure.suspend_bytes)},
    {"noswap", SET(options.pressure.no_swap, true)},
    {"limit", VALUE(limit, options),
     HELP(CONTROL, "COMMAND", "start a task only when this succeeds")},
    {"interactive p", SET(options.brake.asks, true)},
    {"use-sockets-instead-of-threads usesocketsinsteadofthreads",
     CHOOSE(options.cpu_unit, MACHINE_SOCKETS)},
    {"use-cores-instead-of-threads usecoresinsteadofthreads",
     CHOOSE(options.cpu_unit, MACHINE_CORES)},
    {"use-cpus-instead-of-cores usecpusinsteadofcores", CHOOSE(options.cpu_unit, MACHINE_SOCKETS)},
    {"nice", VALUE(nice, options.job.nice), HELP(CONTROL, "N", "the tasks' niceness")},
    {"workdir work-dir wd", VALUE(name, options.job.workdir),
     HELP(CONTROL, "DIR", "where tasks run")},
    {"tmpdir tempdir", VALUE(name, options.tmpdir),
     HELP(CONTROL, "DIR", "where temporary files go")},
    {"process-slot-var processslotvar", VALUE(variable, options.job.slot_variable)},
    {"resume", SET(resume, true),
     HELP(RESUMING, NULL, "skip what the last run of this command here finished")},
    {"resume-failed resumefailed", SET(resume_failed, true),
     HELP(RESUMING, NULL, "the same, but run its failures again")},
    {"retry-failed retryfailed", SET(retry_failed, true),
     HELP(RESUMING, NULL, "run only its failures again")},

    /* Semaphores */
    {"semaphore", SET(options.semaphore.given, true),
     HELP(CONTROL, NULL, "as sem: wait for one of -j seats, and run in the background")},
    {"semaphore-timeout semaphoretimeout st", VALUE(patience, options.semaphore.timeout_ms)},
    {"semaphore-name semaphorename id", VALUE(name, options.semaphore.name)},
    {"fg", SET(options.semaphore.in_foreground, true)},
    {"bg", SET(options.semaphore.in_background, true)},
    {"wait", SET(options.semaphore.waits, true)},

    /* SSH hosts. Each has one connection anyway, and one that is down is left out. */
    {"sshlogin S", VALUE(list, options.logins.lists),
     HELP(SSH, "HOSTS", "[CORES/][USER@]HOST[:PORT],...; : is this machine, and -j is for each")},
    {"sshloginfile slf", VALUE(list, options.logins.files), HELP(SSH, "FILE", "hosts, one a line")},
    {"ssh", VALUE(name, options.logins.ssh), HELP(SSH, "COMMAND", "what to run in place of ssh")},
    {"ssh-delay sshdelay", VALUE(duration, options.logins.delay_ms)},
    {"hostgroups hgrp hostgrp hostgroup", SET(options.host_groups, true),
     HELP(SSH, NULL, "ITEM@GROUP runs on a host of -S @GROUP/HOST")},
    {"onall", SET(options.on_all, true),
     HELP(SSH, NULL, "run every task on every host; -j counts hosts")},
    {"nonall", SET(on_all_once, true), HELP(SSH, NULL, "run the command once on every host")},
    {"controlmaster M", IGNORED},
    {"filter-hosts filterhosts filter-host", IGNORED},

    /* Streams */
    {"pipe spreadstdin", SET(pipe, true),
     HELP(INPUT, NULL, "give each task a block on its standard input")},
    {"pipepart pipe-part", SET(options.blocks.in_place, true),
     HELP(INPUT, NULL, "the same, read in place from the file of -a")},
    {"cat", CHOOSE(syntax.handover, WIRE__SYNTAX__HANDOVER__FILE),
     HELP(INPUT, NULL, "give it the block as the file named by {}")},
    {"fifo", CHOOSE(syntax.handover, WIRE__SYNTAX__HANDOVER__FIFO),
     HELP(INPUT, NULL, "give it the block as the pipe named by {}")},
    {"block block-size blocksize", VALUE(block, options.blocks.block_bytes),
     HELP(INPUT, "SIZE", "how large a block is")},
    {"recstart", VALUE(text, options.blocks.recstart),
     HELP(INPUT, "TEXT", "cut blocks only before TEXT")},
    {"recend", VALUE(text, options.blocks.recend),
     HELP(INPUT, "TEXT", "cut blocks only after TEXT")},
    {"block-timeout blocktimeout bt", VALUE(duration, options.blocks.timeout_ms)},
    {"group-by groupby", VALUE(name, options.blocks.group_by),
     HELP(INPUT, "KEY", "cut blocks only where this column changes")},
    {"round-robin roundrobin round", SET(round_robin, true),
     HELP(INPUT, NULL, "deal the blocks to -j lasting tasks")},
    {"shard", VALUE(name, shard),
     HELP(INPUT, "KEY", "the same for lines, by a hash of this column")},
    {"bin", VALUE(name, bin), HELP(INPUT, "KEY", "the same, by the number in this column")},
    {"tee", SET(tee, true), HELP(INPUT, NULL, "give every task the whole stream")},
    {"regexp regex", SET(options.blocks.regexp, true)},
    {"remove-rec-sep removerecsep rrs", SET(options.blocks.remove_separators, true)},

    /* Files and variables for other machines */
    {"transfer", SET(transfer, true), HELP(FILES, NULL, "each task gets the file {}")},
    {"transferfile transfer-file transfer-files transferfiles tf", VALUE(list, transfers),
     HELP(FILES, "TEMPLATE", "each task gets this file")},
    {"return", VALUE(list, returns), HELP(FILES, "TEMPLATE", "bring this back on success")},
    {"trc", VALUE(list, round_trips), HELP(FILES, "TEMPLATE", "the same, and transfer {}")},
    {"rsync-opts rsyncopts", VALUE(text, options.rsync)},
    {"cleanup", SET(options.cleans_up, true)},
    {"basefile bf", VALUE(list, options.basefiles),
     HELP(FILES, "FILE", "every task gets this file or directory")},
    {"env", VALUE(list, options.variables),
     HELP(FILES, "NAME[,NAME]...", "take along exported variables or bash functions")},

    /* The program itself */
    {"profile J", VALUE(list, profiles)},
    {"plain", SET(plain, true)},
    {"help h", CHOOSE(options.action, OPTIONS_HELP)},
    {"version V", CHOOSE(options.action, OPTIONS_VERSION)},
    {"number-of-cpus numberofcpus", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"number-of-cores numberofcores", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"number-of-threads numberofthreads", CHOOSE(options.action, OPTIONS_COUNT_CPUS)},
    {"number-of-sockets numberofsockets", CHOOSE(options.action, OPTIONS_COUNT_SOCKETS)},
    {"record-env recordenv", CHOOSE(options.action, OPTIONS_RECORD_VARIABLES)},
    {"shell-completion shellcompletion", VALUE(completion, options)},
    {"show-limits showlimits", SET(options.shows_limits, true)},
    {"max-line-length-allowed maxlinelengthallowed", CHOOSE(options.action, OPTIONS_MAX_CHARS)},
    {"min-version minversion", VALUE(min_version, options)},
    {"embed", CHOOSE(options.action, OPTIONS_EMBED)},
    {"bug", CHOOSE(options.action, OPTIONS_BUG)},
    {"debug D", VALUE(text, debug)},
    {"citation", CHOOSE(options.action, OPTIONS_NOTHING)},

    /* These change neither what runs nor what is printed. */
    {"will-cite willcite nn nonotice no-notice", IGNORED},
    {"gnu", IGNORED},
    {"session", IGNORED}, /* only the shell function env_parallel acts on it */
    {"exit x", IGNORED},

    /* Not supported */
    {"sql", REFUSED},
    {"sql-master sqlmaster", REFUSED},
    {"sql-worker sqlworker", REFUSED},
    {"sql-and-worker sqlandworker", REFUSED},
    {"tmux", REFUSED},
    {"tmux-pane tmuxpane", REFUSED},
    {"shebang hashbang", REFUSED}, /* anywhere but first: see shebang.h */
    {"tollef", REFUSED},
    {"ctrl-c ctrlc", REFUSED},
    {"no-ctrl-c no-ctrlc noctrlc", REFUSED},
    {"g", REFUSED},
    {"B", REFUSED},
    {"H", REFUSED},
    {"T", REFUSED},
    {"U", REFUSED},
    {"W", REFUSED},
    {"Y", REFUSED},
};

const struct options_row *options_table_at(size_t index)
{
    if (index < COUNT_OF(gnu_rows))
        return &gnu_rows[index];
    index -= COUNT_OF(gnu_rows);
    return index < COUNT_OF(own_rows) ? &own_rows[index] : NULL;
}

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
        error_set(error, ERROR_UNSUPPORTED, "GNU parallel's %s is not supported", usual.data);
    else
        error_set(error, ERROR_UNSUPPORTED, "GNU parallel's %s%s (%s) is not supported", dashes,
                  typed, usual.data);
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
