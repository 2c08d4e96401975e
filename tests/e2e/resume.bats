#!/usr/bin/env bats
# What a resume may take as finished: only the same task, of the same run, whose files are there.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh

# Notes its item in ./ran, and writes it to its output.
write='echo {} >>ran; echo {} >{out}'

# ran ITEM...: just these have run since the last call.
ran() {
    touch ran
    same "$(sort ran)" "$@"
    rm ran
}

newest_has() {
    require jq
    muster status --json | holds ".[0] | $1"
}

@test "a deleted --output is made again, by each way of resuming" {
    for way in '--resume' '--resume-failed' '--resume --joblog log' '--resume --results tree'; do
        read -ra options <<<"$way"
        muster run "${options[@]}" --output {}.out "$write" ::: a b c
        ran a b c
        rm b.out
        run -0 muster run "${options[@]}" --output {}.out "$write" ::: a b c
        mentions "$output" 'b.out is missing'
        same "$(cat ./*.out)" a b c
        ran b
        muster run "${options[@]}" --output {}.out "$write" ::: a b c
        ran ''
        rm -r ./* "$MUSTER_HOME"
    done
}

@test "a task that is made again counts once, and one that failed is not taken for it" {
    batch=(--workdir 'in-{}' --output out 'echo {} >>../ran; test {} != bad && echo {} >{out}')
    run -1 muster run "${batch[@]}" ::: a bad
    ran a bad
    rm -r in-a
    run -1 muster run --resume "${batch[@]}" ::: a bad
    ran a
    newest_has '[.total, .done, .failed] == [2, 1, 1]'
}

@test "the items of a batch whose output is gone run again" {
    batch=(-j1 -X -n2 --output 'part{#}' 'printf "%s\n" {} | tee -a ran >{out}' ::: a b c d)
    muster run "${batch[@]}"
    ran a b c d
    rm part1
    muster run --resume "${batch[@]}"
    ran a b
    same "$(sort part*)" a b c d
}

@test "files that are named by number follow a list that has shifted" {
    for list in 'a b' 'new a b' 'a b'; do
        read -ra items <<<"$list"
        muster run --resume --output 'out{#}' "$write" ::: "${items[@]}"
        same "$(cat out1 out2)" "${items[@]:0:2}"
        ran "$(printf '%s\n' "${items[@]}" | sort)"
        muster run --resume --results 'result{#}' echo ::: "${items[@]}"
        same "$(cat result1 result2)" "${items[@]:0:2}"
    done
    muster run --resume --output 'out{#}' "$write" ::: a b c
    ran c
}

@test "a task whose command uses its number is another task at another number" {
    serve --slots 1
    local task='echo {} >>ran; echo {} >out{#}'
    for options in -j1 --pool '--results here' '--pool --results there'; do
        mkdir "$BATS_TEST_TMPDIR/in$options"
        cd "$BATS_TEST_TMPDIR/in$options"
        read -ra words <<<"$options"
        muster run "${words[@]}" "$task" ::: a b
        ran a b
        muster run "${words[@]}" --resume "$task" ::: z a b
        same "$(cat out1 out2 out3)" z a b
        ran a b z
        muster run "${words[@]}" --resume "$task" ::: z a b c
        ran c
    done
    muster run --shuf "$task" ::: {1..9}
    rm ran
    muster run --shuf --resume "$task" ::: {1..9}
    ran ''
}

@test "a row runs again when the header's names have changed places, and not when one is renamed" {
    serve --slots 1
    for place in -j1 --pool; do
        local words=("$place" --resume --csv --header : echo '{input}' to '{output}' :::: sheet)
        printf 'input,output,note\na,b,c\n' >sheet
        same "$(muster run "${words[@]}")" 'a to b'
        printf 'output,input,note\na,b,c\n' >sheet
        same "$(muster run "${words[@]}")" 'b to a'
        printf 'Output,input,remark\na,b,c\n' >sheet
        run -0 --separate-stderr muster run "${words[@]}"
        same "$output" ''
    done
}

@test "a deleted file or table of --results is made again" {
    note='echo {} | tee -a ran'
    muster run --results tree "$note" ::: a b
    ran a b
    for way in --resume --resume-failed; do
        rm tree/1/a/stdout
        muster run "$way" --results tree "$note" ::: a b
        same "$(cat tree/1/a/stdout)" a
        ran a
    done
    muster run --results table.csv "$note" ::: a b
    rm table.csv ran
    muster run --resume --results table.csv "$note" ::: a b
    ran a b
    muster run --resume --results table.csv "$note" ::: a b
    ran ''
    has_lines 3 table.csv
}

@test "a deleted --return file comes back from an SSH host, and from a pool" {
    returning=(--return {}.out "echo {} | tee -a $PWD/ran >{}.out" ::: x y)
    comes_back() {
        muster run --resume "$@" "${returning[@]}"
        ran x y
        rm y.out
        muster run --resume "$@" "${returning[@]}"
        ran y
        same "$(cat x.out y.out)" x y
    }
    serve --slots 1
    comes_back --pool --joblog log
    start_sshd
    comes_back -S a
}

@test "a job log of another list or command is refused before any task runs" {
    muster run --joblog log 'echo {} >>ran' ::: a b c
    ran a b c
    sed -i '/^1\t/d' log
    cp log before
    refused 'task 2 was `echo b >>ran`, and is now `echo a >>ran`' \
        run --joblog log --resume 'echo {} >>ran' ::: new a b c
    refused 'another list or command' run --joblog log --resume-failed 'echo {} {} >>ran' ::: a b c
    ran ''
    cmp log before
    muster run --joblog log --resume 'echo {} >>ran' ::: a b c new
    ran a new
    muster run --joblog before --resume 'echo {} >>ran' ::: a
    ran a
}

# resumes_shuffled OPTION: a run that is halted twice still runs each item once.
resumes_shuffled() {
    local words=("$1" --shuf --joblog log)
    muster run "${words[@]}" --halt now,success=2 echo ::: {1..12}
    muster run "${words[@]}" --halt now,success=2 --resume echo ::: {1..12}
    muster run "${words[@]}" --resume echo ::: {1..12}
    same "$(sed 1d log | cut -f9 | sort -k2n)" "$(seq -f 'echo %g' 12)"
}

@test "a shuffled run goes on from its job log" {
    resumes_shuffled -j1
}

@test "a shuffled run in a pool goes on from its job log" {
    serve --slots 1
    resumes_shuffled --pool
}

@test "a job log matches in any slot, with a longer list, and as GNU parallel wrote it" {
    require parallel
    items=("it's" '*' 'a  b' $'two\nlines' 7 '"$x"')
    for task in 'echo {%}{}' 'echo {0%} {0#} {##} {}' 'echo "{#}" {/.}'; do
        bounded parallel -0 --plus -j3 --joblog theirs "$task" ::: "${items[@]}" >/dev/null
        muster run -0 --plus -j3 --joblog ours "$task" ::: "${items[@]}" >/dev/null
        for log in ours theirs; do
            run -0 --separate-stderr muster run -0 --plus -j12 --joblog "$log" --resume "$task" \
                ::: "${items[@]}" n{1..5}
            same "${#lines[@]}" 5
            refused 'another list' run --plus --joblog "$log" --resume "$task" ::: x "${items[@]}"
        done
    done
}

@test "each element of a job array, and each rank that runs apart, has its own record" {
    printf '%s\n' stages: '- {name: a, run: "echo ${WHO}{} >>ran", items: [a]}' >job.yaml
    for variable in SLURM_ARRAY_TASK_ID PBS_ARRAY_INDEX SGE_TASK_ID LSB_JOBINDEX SLURM_PROCID; do
        for expected in '1a 1b 2a 2b' ''; do
            for index in 1 2; do
                with=(env "$variable=$index" "WHO=$index" "MUSTER_HOME=$PWD/$variable" muster)
                bounded "${with[@]}" run --resume 'echo ${WHO}{} >>ran' ::: b
                bounded "${with[@]}" job --resume job.yaml
            done
            ran "${expected// /$'\n'}"
        done
    done
    for index in 0 1 0; do
        SLURM_ARRAY_TASK_ID=$index muster run --ledger one --resume 'echo {} >>ran' ::: a
    done
    ran a a
}

@test "the elements of a job array run at the same time" {
    task='touch began$SLURM_ARRAY_TASK_ID; eventually test -e'
    SLURM_ARRAY_TASK_ID=1 start muster run --resume "$task" ::: began2
    eventually test -e began1
    SLURM_ARRAY_TASK_ID=2 muster run --resume "$task" ::: began2
    finish
    same "$status" 0
}

# stages ITEMS [LINE]...: a job whose stage b takes the large output of a.
stages() {
    printf '%s\n' stages: "- {name: a, run: 'echo a{} >>ran; seq {}0000', items: [$1]}" \
        "- {name: b, run: 'echo b{} >>ran; test ! -e fail{} && echo {} \$(wc -l)', each: a}" \
        "${@:2}" >job.yaml
}

# resumes LINE...: the job succeeds, with this output. It runs in the pool if $in_pool is set.
resumes() {
    run -0 --separate-stderr muster job ${in_pool:+--pool} --resume job.yaml
    same "$output" "$@"
}

# in_both_places FUNCTION: calls it for this machine and for a pool, each in a new directory.
in_both_places() {
    serve --slots 2
    for in_pool in '' yes; do
        mkdir "$BATS_TEST_TMPDIR/place$in_pool"
        cd "$BATS_TEST_TMPDIR/place$in_pool" || return
        "$1"
    done
}

edits_command() {
    echo 'stages: [{name: a, run: "echo OLD {}", items: [x, y]}]' >job.yaml
    resumes 'OLD x' 'OLD y'
    sed -i s/OLD/NEW/ job.yaml
    resumes 'NEW x' 'NEW y'
    mentions "$stderr" 'stage a starts over'
}

@test "a stage of a finished job starts over when its command is edited, here and in a pool" {
    in_both_places edits_command
}

shifts_numbers() {
    echo 'stages: [{name: a, run: "echo {#} {}", items: [p, q]}]' >job.yaml
    resumes '1 p' '2 q'
    sed -i 's/\[p/[n, p/' job.yaml
    resumes '1 n' '2 p' '3 q'
}

@test "a resumed stage numbers its tasks as a fresh one does, here and in a pool" {
    in_both_places shifts_numbers
}

moves_names() {
    echo 'stages: [{name: a, run: "echo {x}", items-from: sheet, csv: true, header: ":"}]' >job.yaml
    printf 'x,y\n1,2\n' >sheet
    resumes 1
    printf 'y,x\n1,2\n' >sheet
    resumes 2
}

@test "a stage starts over when its header's names have changed places, here and in a pool" {
    in_both_places moves_names
}

reorders_long_list() {
    printf '%s\n' stages: '- {name: a, run: "echo {} >>ran; echo {}", items-from: list}' >job.yaml
    seq 1100 >list
    resumes "$(<list)"
    rm ran
    { echo new && seq 1100 -1 3; } >list
    resumes "$(<list)"
    ran new
}

@test "a list that is too long for one message keeps its results in a new order" {
    in_both_places reorders_long_list
}

keeps_order_and_files() {
    printf '%s\n' stages: \
        "- {name: a, run: '$write', output: 'out{#}', shuf: true, items: [$(seq -s, 9)]}" >job.yaml
    resumes ''
    local first
    first=$(cat out?)
    rm out3
    resumes ''
    same "$(cat out?)" "$first"
}

@test "a resumed job keeps its shuffled order and replaces a deleted file, here and in a pool" {
    in_both_places keeps_order_and_files
}

runs_new_items() {
    stages '1, 2'
    resumes '1 10000' '2 20000'
    ran a1 a2 b1 b2
    resumes '1 10000' '2 20000'
    ran ''
    stages '3, 2, 1, 2'
    resumes '3 30000' '2 20000' '1 10000' '2 20000'
    ran a2 a3 b2 b3
    stages 1
    resumes '1 10000'
    ran ''
    [[ $in_pool ]] || newest_has '[.state, .total, .done] == ["done", 2, 2]'
}

@test "a finished job prints its whole output again, and runs only new items" {
    in_both_places runs_new_items
    job_has 1 '[.state, .total, .done] == ["done", 2, 2]'
}

restarts_later_stage() {
    total='- {name: c, run: "echo c >>ran; echo", after: b, xargs: true}'
    stages 1 "$total"
    resumes '1 10000'
    rm ran
    stages '1, 2' "$total"
    resumes '1 10000 2 20000'
    mentions "$stderr" 'stage c starts over'
    ran a2 b2 c
    sed -i 's/>>ran; echo"/>>ran; echo all"/' job.yaml
    resumes 'all 1 10000 2 20000'
    ran c
}

@test "what comes after a changed stage starts over" {
    in_both_places restarts_later_stage
}

@test "an unfinished job takes new items, and a refused resume changes nothing" {
    stages '1, 2'
    touch fail2
    run -1 muster job job.yaml
    ran a1 a2 b1 b2
    require jq
    id=$(muster status --json | jq -r '.[0].id')
    before=$(muster status "$id")
    mentions "$before" 'task 2 \(2\): exit status 1'
    stages '2, 3'
    refused "line 2: the stage 'a' no longer lists some of its finished tasks" job --resume job.yaml
    stages '1, 2' '- {name: c, run: echo, after: b}'
    refused 'the stages or their order have changed' job --resume job.yaml
    same "$(muster status "$id")" "$before"

    rm fail2
    stages '3, 2, 1'
    resumes '3 30000' '2 20000' '1 10000'
    ran a3 b2 b3
}

@test "a job makes again an output file or a stored output that is gone" {
    printf '%s\n' stages: "- {name: a, run: '$write', output: '{}.out', items: [1, 2]}" \
        "- {name: b, run: 'seq {}0000', each: a}" >job.yaml
    resumes "$(seq 10000 && seq 20000)"
    rm ran 2.out
    resumes "$(seq 10000 && seq 20000)"
    same "$(<2.out)" 2
    ran 2
    find "$MUSTER_HOME"/runs/*.store -size "$(seq 10000 | wc -c)c" -delete
    resumes "$(seq 10000 && seq 20000)"
    ran 1
}

@test "a shuffled job resumes as it was, and only the newest run of a file keeps its output" {
    printf '%s\n' stages: "- {name: a, run: 'echo {#} {}', shuf: true, items: [$(seq -s, 20)]}" >job.yaml
    muster job job.yaml >/dev/null
    first=$(muster job job.yaml)
    resumes "$first"
    same "$(find "$MUSTER_HOME/runs" -name '*.store' | wc -l)" 1
}

@test "a task is not done until the file of its output, and the job log, are synced" {
    require cc
    cat >failing.c <<'END'
#include <errno.h>
#include <sys/stat.h>
int fdatasync(int fd)
{
    struct stat synced, bad;
    errno = EIO;
    return -(!fstat(fd, &synced) && !stat("bad", &bad) && synced.st_ino == bad.st_ino && bad.st_size);
}
END
    cc -shared -fPIC -o failing.so failing.c
    failing() {
        LD_PRELOAD=$PWD/failing.so ASAN_OPTIONS=verify_asan_link_order=0 muster run "$@" 2>errors
    }
    failing echo ::: a >bad || echo $? >status
    same "$(cat status)" 255
    mentions "$(cat errors)" 'cannot write standard output to the disk'
    same "$(muster run --resume echo ::: a)" a
    run -255 failing --joblog bad echo ::: a
    mentions "$(cat errors)" 'cannot write the job log to the disk'
}
