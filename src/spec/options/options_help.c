/* Writes the --help of `muster run`, taking its options from the table that parses them. */
#include "spec/options/flags.h"
#include "spec/options/options.h"
#include "spec/options/options_table.h"

#include <stdlib.h>
#include <string.h>

static const char introduction[] =
    "Usage: muster run [OPTION]... [COMMAND] [::: ITEM... | :::: FILE...]...\n"
    "Runs COMMAND once for each item, several at a time. It takes GNU parallel's command line.\n"
    "With no source, items are lines of standard input. With no COMMAND, items are commands.\n"
    "\n"
    "  muster run gzip -9 ::: *.log\n"
    "  find . -name '*.png' -print0 | muster run -0 --bar convert {} {.}.jpg\n"
    "  muster run --resume ./simulate {1} {2} ::: 1 2 3 :::: seeds.txt\n"
    "  muster run --output {}.xz 'xz < {} > {out}' ::: *.csv\n"
    "  muster run --pipe --block 10M grep -c ERROR < big.log\n";

static const char *const headings[OPTIONS_HELP_SECTIONS] = {
    [OPTIONS_HELP_INPUT] =
        "Input\n"
        "  ::: ITEM...  :::: FILE...  a source; several give every combination\n"
        "  :::+  ::::+                a source that is paired with the one before",
    [OPTIONS_HELP_REPLACEMENT] = "Replacement strings, shown for the item dir/a.txt\n"
                                 "  {} dir/a.txt   {.} dir/a   {/} a.txt   {//} dir   {/.} a\n"
                                 "  {#} task number   {%} slot\n"
                                 "  {2} {2.} {name/}           the same for one source or column",
    [OPTIONS_HELP_OUTPUT] = "Output, which is printed whole as each task ends",
    [OPTIONS_HELP_CONTROL] = "Control",
    [OPTIONS_HELP_SSH] = "SSH hosts, which need nothing installed",
    [OPTIONS_HELP_RANKS] =
        "Under mpirun or srun, the ranks run the batch once between them; -j is for each",
    [OPTIONS_HELP_POOL] = "In a pool (see `muster serve --help`)",
    [OPTIONS_HELP_FILES] = "Files and variables for other machines",
    [OPTIONS_HELP_RESUMING] = "Resuming: every run is recorded, and `muster status` lists them",
};

static const char epilogue[] =
    "TIME reads 90, 0.5, 5m or 1h30m, and SIZE 512K or 2G. Defaults come from ~/.parallel/config\n"
    "(or -J PROFILE) and $PARALLEL, unless --plain is given. The exit status is the number of\n"
    "failed tasks, up to 101, or 255 for any other error. `man muster` has the rest.\n";

/* A row is shown by its usual name, and by its letter, which is the last of its names. */
static void describe_row(const struct options_row *row, struct buffer *text)
{
    const int size = (int)strcspn(row->names, " ");
    const char *space = strrchr(row->names, ' '), *last = space ? space + 1 : row->names;
    char *name = alloc_format("%s%.*s", size == 1 ? "-" : "--", size, row->names);
    struct flag list[2] = {{name, row->argument, .help = row->help}};
    if (!last[1])
        list[0].letter = last[0];
    flags_describe_list(list, text);
    free(name);
}

void options_describe(struct buffer *text)
{
    buffer_add_text(text, introduction);
    for (enum options_section section = 0; section < OPTIONS_HELP_SECTIONS; section++) {
        buffer_format(text, "\n%s\n", headings[section]);
        const struct options_row *row;
        for (size_t i = 0; (row = options_table_at(i)); i++)
            if (row->help && row->section == section)
                describe_row(row, text);
    }
    buffer_format(text, "\n%s", epilogue);
}

void options_write_completion(struct buffer *text)
{
    buffer_add_text(text,
                    "[ -z \"${ZSH_VERSION-}\" ] || { autoload -U bashcompinit && bashcompinit; }\n"
                    "complete -o default -W '");
    const struct options_row *row;
    for (size_t i = 0; (row = options_table_at(i)); i++) {
        const int size = (int)strcspn(row->names, " ");
        if (row->form != OPTIONS_REFUSED && size > 1 && row->names[0] != '_')
            buffer_format(text, " --%.*s", size, row->names);
    }
    buffer_add_text(text, "' parallel\n");
}
