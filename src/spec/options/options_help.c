#include "spec/options/options.h"

/* In parts, since C promises no string longer than 4,095 bytes. */
static const char *const sections[] = {
    "Usage: muster run [OPTION]... [COMMAND] [::: ITEM... | :::: FILE...]...\n"
    "Runs COMMAND once for each item, several at a time. It takes GNU parallel's command line.\n"
    "With no source, items are lines of standard input. With no COMMAND, items are commands.\n"
    "\n"
    "  muster run gzip -9 ::: *.log\n"
    "  find . -name '*.png' -print0 | muster run -0 --bar convert {} {.}.jpg\n"
    "  muster run --resume ./simulate {1} {2} ::: 1 2 3 :::: seeds.txt\n"
    "  muster run --output {}.xz 'xz < {} > {out}' ::: *.csv\n"
    "  muster run --pipe --block 10M grep -c ERROR < big.log\n",

    "\n"
    "Input\n"
    "  ::: ITEM...  :::: FILE...  a source (-a FILE too); sources give every combination\n"
    "  :::+  ::::+  --link        pair sources item by item instead\n"
    "  -0, -d DELIMITER           items end with NUL, or with DELIMITER\n"
    "  --colsep REGEX, --csv      split items into columns {1} {2} ...\n"
    "  --header :                 the first item names the columns: {name}\n"
    "  --trim l|r|lr, -r, --shuf  trim blanks; skip empty items; shuffle\n"
    "  -n N, -N N, -L N           N items a task; -N and -L repeat the word around {}\n"
    "  -m, -X                     as many items as fit; -X repeats the word around {}\n"
    "  --pipe, --pipepart -a FILE give each task a block of input on its standard input\n"
    "  --cat, --fifo              give it the block as the file, or the pipe, named by {}\n"
    "  --block SIZE, --recstart TEXT, --recend TEXT    where blocks are cut\n",

    "\n"
    "Replacement strings, shown for the item dir/a.txt\n"
    "  {} dir/a.txt   {.} dir/a   {/} a.txt   {//} dir   {/.} a   {#} task number   {%} slot\n"
    "  {2} {2.} {name/}           the same for one source or column\n"
    "  --plus                     adds {..} {/..} {%suffix} {/old/new} {##} and more\n"
    "  -I TEXT, -q                spell {} as TEXT; quote the command's own words\n",

    "\n"
    "Output, which is printed whole as each task ends\n"
    "  -k                         in the order of the input\n"
    "  --line-buffer, -u          a line at a time; as it comes\n"
    "  --tag, --tagstring TEXT    start each line with the item, or with TEXT\n"
    "  --output TEMPLATE          the task writes {out}, which gets this name on success\n"
    "  --results DIR|FILE.csv     store each task's output (.tsv and .json too)\n"
    "  --joblog FILE              log each task's time and exit status\n"
    "  --dry-run, -v              print the commands instead, or as well\n"
    "  --progress, --eta, --bar   show progress on standard error\n",

    "\n"
    "Control\n"
    "  -j N|+N|-N|N%|0|FILE       tasks at once; the default is one for each core\n"
    "  --cpus N, --mem SIZE, --gpus N, --need NAME[=N]    what each task reserves\n"
    "  --have NAME=N              what this machine has: cpus, mem, gpus or any other name\n"
    "  --halt now|soon,fail|success|done=N[%]    end early, as in --halt now,fail=1\n"
    "  --retries N                try a task up to N times\n"
    "  --timeout TIME|N%          stop a task after TIME, or N% of the median time\n"
    "  --delay TIME               wait between starts\n"
    "  --load N, --memfree SIZE   start tasks only below this load, or with this memory free\n"
    "  --function PROGRAM:NAME    call a C function in a lasting process, with the words\n"
    "                             of the command as its arguments\n"
    "  --lock NAME [--seats N]    each task holds this lock, as under `muster lock`\n"
    "  --agree N [--compare CMD]  accept a result once N nodes give it; CMD judges two files\n"
    "  --copies N                 run each task on N nodes, and deliver every result\n"
    "  --speculate                idle slots duplicate the last tasks; the first success wins\n"
    "  --together                 in a pool, all tasks start, restart and end as one\n"
    "  --source FILE              C, LLVM IR or an executable; each node makes it ./NAME\n"
    "  --cflags FLAGS             for the compiler of --source\n"
    "  --balance auto|arr|grr|rp|nn|nn-graph|sb    whom an idle node asks for tasks\n"
    "  --setup COMMAND            run once first; tasks inherit its environment\n"
    "  --nice N, --workdir DIR, --tmpdir DIR\n",

    "\n"
    "SSH hosts, which need nothing installed\n"
    "  -S [CORES/][USER@]HOST[:PORT],...    run there; : is this machine, and -j is for each\n"
    "  --sshloginfile FILE, --ssh COMMAND   hosts, one a line; what to run in place of ssh\n",

    "\n"
    "Under mpirun or srun, the ranks run the batch once between them; -j is for each\n"
    "  --stop-before TIME         how long before Slurm's time limit to stop; 0 for never\n",

    "\n"
    "In a pool (see `muster serve --help`)\n"
    "  --pool                     run on this home's pool; -j then caps each node\n"
    "  --priority N               a job with a higher one goes first; the default is 0\n",

    "\n"
    "Files and variables for other machines\n"
    "  --basefile FILE            every task gets this file or directory\n"
    "  --transferfile TEMPLATE    each task gets this one; --transfer means {}\n"
    "  --return TEMPLATE          bring this back on success; --trc also transfers {}\n"
    "  --env NAME[,NAME]...       take along exported variables or bash functions\n",

    "\n"
    "Resuming: every run is recorded, and `muster status` lists them\n"
    "  --resume                   skip what the last run of this command here finished\n"
    "  --resume-failed            the same, but run its failures again\n"
    "  --retry-failed             run only its failures again\n"
    "  --resume-from RUN          resume that run, though the command has changed\n"
    "  --ledger FILE, --no-ledger record the run in FILE, or not at all\n"
    "\n"
    "TIME reads 90, 0.5, 5m or 1h30m, and SIZE 512K or 2G. Defaults come from ~/.parallel/config\n"
    "(or -J PROFILE) and $PARALLEL, unless --plain is given. The exit status is the number of\n"
    "failed tasks, up to 101, or 255 for any other error. `man muster` has the rest.\n",
};

void options_describe(struct buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        buffer_add_text(text, sections[i]);
}
