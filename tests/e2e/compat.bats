#!/usr/bin/env bats
# Through a link named parallel, Muster stands in for GNU parallel.
# shellcheck disable=SC2154

load helper
load pool

setup_file() {
    mkdir "$BATS_FILE_TMPDIR/link"
    ln -s "$MUSTER_BUILD/bin/muster" "$BATS_FILE_TMPDIR/link/parallel"
}

stand_in() {
    PATH=$BATS_FILE_TMPDIR/link:$PATH "$@"
}

# outcome DIR LINE: leaves the line's standard output and exit status in DIR.out.
outcome() (
    mkdir "$1"
    cd "$1" || exit
    printf '%s\n' apple 'blood orange' cherry >fruit
    printf '%s\n' 1 2 3 >digits
    printf '%s\n' src/main.c /var/log/app.log.1 'my docs/read me.txt' bare >paths
    printf 'name\tsize\nfirst one\t10\nsecond\t20\n' >table.tsv
    printf '%s\n' 'plain,1' '"with, comma",2' '"say ""hi""",3' >table.csv
    printf '%s\n' '>one' ACGT TTGA '>two' GG '>three' CATCAT >reads.fa
    bounded bash -c "$2" </dev/null >"../$1.out" 2>"../$1.err" && result=0 || result=$?
    echo "exit status $result" >>"../$1.out"
)

compare_section() {
    local line count=0 differing=0
    require parallel
    while IFS= read -r line; do
        count=$((count + 1))
        outcome "gnu$count" "$line" &
        stand_in outcome "muster$count" "$line"
        wait $!
        diff -au "gnu$count.out" "muster$count.out" >difference && continue
        differing=$((differing + 1))
        echo "\$ $line"
        head -n 30 difference "muster$count.err"
    done < <(sed -n "/^\[$1\]\$/,/^\$/ { /^\[/d; /./p }" "$BATS_TEST_DIRNAME/compat.txt")
    ((count > 0 && differing == 0))
}

@test "input is read as GNU parallel reads it" {
    compare_section input
}

@test "replacement strings give the same commands" {
    compare_section replacement
}

@test "output, logs and result files are the same" {
    compare_section output
}

@test "slots, halting, retries and exit statuses are the same" {
    compare_section control
}

@test "streams are cut into the same blocks" {
    compare_section streams
}

@test "the environment and the calling shell count in the same way" {
    compare_section surroundings
}

@test "an item inside a quoted string arrives as GNU parallel hands it over" {
    compare_section quoting
}

@test "env_parallel hands over variables, functions and aliases" {
    compare_section env_parallel
}

@test "Perl expressions, --rpl and --filter give the same tasks" {
    compare_section perl
}

@test "lasting tasks get the same shares of a stream" {
    compare_section shares
}

@test "semaphores, --onall, scripts and parset give the same output" {
    compare_section modes
}

@test "bats --jobs 2 runs two files at once" {
    printf '@test "%s" { touch %s; eventually test -e %s; }\n' ping ping pong >ping.bats
    printf '@test "%s" { touch %s; eventually test -e %s; }\n' pong pong ping >pong.bats
    run -0 stand_in bounded "$BATS_ROOT/bin/bats" --tap --jobs 2 ping.bats pong.bats
    same "$output" 1..2 'ok 1 ping' 'ok 2 pong'
    mentions "$(muster status)" bats-exec-file
}

@test "what is unsupported is refused by name, and nothing runs" {
    for option in --sqlmaster --sqlworker --sqlandworker --tmux --no-such-option; do
        run -255 stand_in bounded parallel "$option" x touch ::: ran
        mentions "$output" "${option#--}"
    done
    [[ ! -e ran ]]
}

@test "what would otherwise be ignored is refused by name" {
    refused 'uniq' run --plus -X touch '{uniq}' ::: ran
    refused 'bytes of -s' run -s 8 touch ::: ran
    PARALLEL_RSYNC_OPTS='-aL -u' refused 'PARALLEL_RSYNC_OPTS.* -u ' \
        run -S 127.0.0.1 --ssh false --transfer touch ::: ran
    echo 'stages: [{name: a, run: "touch {uniq}", items: [ran], plus: true}]' >job.yaml
    refused 'uniq.*job file' job job.yaml
    same "$(ls)" job.yaml
}

@test "tasks that were left out count as failures only through the link, and no retry runs them" {
    run -0 muster run --joblog log --filter '{} > 1' true ::: 1 2
    same "$(cut -f 1 log)" Seq 2
    run -101 stand_in bounded parallel --filter '{} > 200' true ::: {1..201}
    same "$output" ''
    for log in --joblog=log --ledger=run.db; do
        run -1 stand_in bounded parallel "$log" --filter '{} > 1' touch ::: 1 2
        run stand_in bounded parallel "$log" --retry-failed touch
        [[ ! -e 1 && -e 2 ]]
    done
    run -0 stand_in bounded parallel --ledger=run.db --resume touch ::: 1 2
    [[ -e 1 ]]
}

@test "the link says that slots are not counted across hosts" {
    run -0 --separate-stderr stand_in bounded parallel --dry-run -S 127.0.0.1,: echo '{%}' ::: a
    mentions "$stderr" 'counts from 1 on each host'
}

@test "the script of --embed needs no parallel to be installed" {
    stand_in parallel --embed >script
    echo 'sem --fg echo done' >>script
    for _ in unpacked cached; do
        XDG_CACHE_HOME=$PWD/cache PATH=/usr/bin:/bin run -0 bounded sh script
        same "$output" Put your code here 'done'
    done
    mentions "$(env cache/muster/embedded-*/parallel --version)" muster
}

@test "a task whose compressor fails is not done" {
    refused 'compressor `false` has failed' run --compress-program false --results out seq ::: 100000
    same "$(find out -type f)" ''
    muster run --resume --compress-program gzip --results out seq ::: 100000
    zcat out/1/100000/stdout | cmp - <(seq 100000)
}

@test "the code in PARALLEL_ENV stays out of the ledger" {
    PARALLEL_ENV='word=hunter2' run -0 muster run --ledger run.db 'echo $word' ::: a
    same "$output" 'hunter2 a'
    grep -q 'echo $word' run.db*
    run -1 grep hunter2 run.db*
}

@test "PARALLEL_ENV and {choose_k} work in a pool" {
    serve
    worker w1
    PARALLEL_ENV='pair() { echo "$1-$2"; }' run -0 muster run --pool -k --plus pair '{choose_k}' \
        ::: a b c ::: a b c
    same "$output" a-b a-c b-c
}

@test "--pipe --csv counts rows, not lines" {
    same "$(printf '1,"a\nb"\n2,c\n' | muster run -k --pipe --csv -N1 wc -l)" 2 1
}

@test "--citation succeeds, silently" {
    run -0 stand_in bounded parallel --citation
    same "$output" ''
}

@test "--cat removes each block's file as its task ends" {
    seq 3 >list
    run -0 muster run -j1 --cat -N1 'echo {} >>names; xargs ls -d <names 2>/dev/null | wc -l' :::: list
    same "$output" 1 1 1
}

@test "a profile whose lines end in CR alone is refused" {
    printf '# mine\r--tag\r' >profile
    run -255 muster run -J ./profile echo ::: a
    mentions "$output" 'line 1: a carriage return'
}

@test "Muster's own options may not be abbreviated" {
    run -255 muster run --no-ledg touch ::: ran
    [[ ! -e ran ]]
}

@test "the link prints nothing unasked, even on a terminal" {
    run -1 stand_in on_terminal "parallel 'sleep 2; exit {}' ::: 1"
    same "$output" ''
}
