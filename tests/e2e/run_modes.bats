#!/usr/bin/env bats
# Semaphores, --onall, terminals, colours and the options that hold tasks back.
# shellcheck disable=SC2016,SC2154

load helper
load ssh

sem() {
    ln -sf "$MUSTER_BUILD/bin/muster" "$TMPDIR/sem"
    bounded "$TMPDIR/sem" "$@"
}

has_stopped_process() {
    local pid
    for pid in $(pgrep -r T); do
        if [[ /proc/$pid/cwd -ef . ]]; then return 0; fi
    done
    return 1
}

@test "sem returns while its command runs, admits -j at once, and --wait waits for all" {
    for n in 1 2; do sem --id s -j2 "touch in$n; eventually test -e go; touch out$n"; done
    eventually test -e in1 -a -e in2
    run -1 sem --id s -j2 --st -0.1 touch third
    run -253 muster lock --local --wait 100ms sem:s -- true
    run -0 sem --id s -j2 --st 0.1 --fg touch forced
    sem --id other --fg touch apart
    touch go
    sem --id s --wait
    same "$(ls)" apart forced go in1 in2 out1 out2
}

@test "a killed sem frees its seat, and its command does not outlive it" {
    start muster run --fg --id k 'echo $$ >task; sleep 60'
    eventually test -s task
    stop KILL
    sem --id k --wait
    gone "$(<task)"
}

@test "sem fails as its command does, in silence, and as a script's first line" {
    run -9 sem --fg 'exit 9'
    same "$output" ''
    printf '#!%s --shebang-wrap --id x --fg /bin/sh\necho "$1"\n' "$TMPDIR/sem" >script
    chmod +x script
    same "$(bounded ./script 'a  b')" 'a  b'
    refused 'list of items' run --semaphore echo ::: a
}

@test "--onall runs every task on every host, and counts the hosts that fail" {
    start_sshd
    run -1 muster run --onall -k --tag --joblog log -S b,a 'echo {} ${PWD##*/}; [ ${PWD##*/} = a ]' < <(seq 2)
    same "$output" $'a\t1 a' $'a\t2 a' $'b\t1 b' $'b\t2 b'
    same "$(cut -f1,2 log)" $'Seq\tHost' $'1\ta' $'2\ta' $'1\tb' $'2\tb'
    export OLD=old
    muster run --record-env
    NEW=new run -0 muster run --nonall --plus --env _ -S @big/a,@small/b,@small echo '{host} $OLD$NEW'
    same "$output" 'b new'
}

@test "--hostgroups runs each task on a host of its groups, also when it runs again" {
    start_sshd
    local run=(run -k --plus --hostgroups -S '@x+y/a,@y/b,@z/:')
    run -0 muster "${run[@]}" 'echo {} {host} {agrp} {hgrp}' ::: 1@x 2@b 3@z 4@none+z
    same "$output" '1 a x x+y+a' '2 b b y+b' '3 : z z+:' '4 : none+z z+:'
    run -0 muster "${run[@]}" 'echo {} {host}' ::: {a@x,b@b+z,c,d@y}{,,,,,,,,,}{,,}
    [[ ${#lines[@]} == 120 ]]
    run -1 grep -vxE 'a a|b [b:]|c [ab:]|d [ab]' <<<"$output"
    local task="test -e $PWD/ok -o {host} = a && echo {} {host}"
    for resume in --resume-failed --retry-failed; do
        rm -f ok
        run -1 muster "${run[@]}" "$task" ::: same@b same@x
        touch ok
        run -0 --separate-stderr muster "${run[@]}" "$resume" "$task" ::: same@b same@x
        same "$output" 'same b'
    done
}

@test "--hostgroups fails for a group that has no host, or none that is up" {
    refused "no host is in a group of the item 'ran@lab'" run --hostgroups touch ::: ran@lab
    refused 'needs @lab' run --hostgroups --ssh false -S @lab/127.0.0.1,: touch ::: ran@lab
    [[ ! -e ran ]]
}

@test "--template, --limit, --rsync-opts and PARALLEL_REMOTE_TMPDIR work with -S" {
    start_sshd
    echo 'size={}' >form
    mkdir scratch
    PARALLEL_REMOTE_TMPDIR=$PWD/scratch run -0 muster run -k -S a --limit 'touch asked' --template 'form={#}.conf' \
        --transferfile '{#}.conf' --rsync-opts '-azL --partial' 'cat {#}.conf; echo $TMPDIR' ::: 5
    same "$output" size=5 "$PWD/scratch"
    [[ -e asked ]]
}

@test "--ssh-delay keeps connections apart" {
    printf '#!/bin/sh\ndate +%%s%%N >>%s/dialled\nexit 1\n' "$PWD" >fake
    chmod +x fake
    local begun
    begun=$(date +%s%N)
    run -255 muster run --ssh ./fake --ssh-delay 0.4 -S a,b true ::: 1
    has_lines 2 dialled
    (($(tail -n 1 dialled) - begun >= 390000000))
}

@test "under --tty a task reads a password from the terminal" {
    mkfifo "$TMPDIR/keyboard"
    echo 'stty -echo </dev/tty; touch asked; read -r word </dev/tty; read -r more; echo "$word $more" >got' >ask
    (eventually test -e asked && printf 'sesame\nagain\n' >"$TMPDIR/keyboard") 3>&- &
    on_terminal 'echo ask | muster run --tty sh'
    same "$(<got)" 'sesame again'
}

@test "under --tty a task on a host shows its question, and reads the answer" {
    start_sshd
    mkfifo "$TMPDIR/keyboard"
    echo 'printf "word $1? "; read -r word; echo "got $word"' >"$hosts/a/ask"
    (for n in 1 2; do
        eventually grep -qs "word $n? " "$TMPDIR/screen" && echo "sesame$n" >"$TMPDIR/keyboard"
    done) 3>&- &
    run -0 on_terminal 'muster run --tty -S a sh ask ::: 1 2'
    same "${output//$'\r'/}" 'word 1? sesame1' 'got sesame1' 'word 2? sesame2' 'got sesame2'
}

@test "under --tty a timeout still kills the task's descendants, and nothing else" {
    run -0 on_terminal "muster run --tty --timeout 1 'sleep 60 & echo \$! >child; wait; :' ::: 1; echo alive"
    mentions "$output" alive
    [[ ! -s child ]] || gone "$(<child)"
}

@test "--interactive runs what gets a yes" {
    mkfifo "$TMPDIR/keyboard"
    printf 'n\nyes\n\n' >"$TMPDIR/keyboard" 3>&- &
    run -0 on_terminal 'muster run -p touch ::: a b c'
    mentions "$output" 'touch a \?'
    same "$(ls)" b
}

@test "colours end with each line" {
    run -1 muster run -k --color-failed 'printf {}; exit {}' ::: 0 1
    same "$output" $'0\e[48;5;196;38;5;231m\e[K1\e[m'
    run -0 muster run -k --ctag echo ::: a b
    [[ ${lines[0]} == $'\e['*$'Ka\ta\e[m' && ${lines[0]%%K*} != "${lines[1]%%K*}" ]]
}

@test "--limit is asked before each start" {
    start muster run -j1 --limit 'echo >>asked; test ! -e full' 'touch {} full' ::: a b
    eventually has_lines 3 asked
    [[ -e a && ! -e b ]]
    rm full
    finish
    [[ $status == 0 && -e b ]]
    refused 'limit must exit' run --limit 'no-such-program' touch ::: ran
    [[ ! -e ran ]]
}

@test "a --limit of 2 stops the youngest task, which runs again once the limit allows" {
    echo 0 >level
    start muster run -j2 --delay 0.01 --limit 'level=$(cat level); [ $level != 2 ] || echo 1 >level; echo >>asked; exit $level' \
        'echo $$ >>runs_{}; eventually test -e go' ::: old young
    eventually test -s runs_young
    echo 2 >next && mv next level
    eventually gone "$(<runs_young)"
    rm asked
    eventually test -e asked
    same "$(cat runs_* | wc -l)" 2
    touch go
    echo 0 >next && mv next level
    finish
    same "$status $(wc -l <runs_old) $(wc -l <runs_young)" '0 1 2'
}

@test "--latest-line redraws a row for each task, and elsewhere prints the last lines" {
    run -0 --separate-stderr muster run -k --ll --tag 'seq {}; echo oops >&2; printf "5%%\r9%%"' ::: 3 0
    same "$output" $'3\t9%' $'0\t9%'
    same "$stderr" $'3\toops' $'0\toops'
    echo 'echo "$1 begins"; eventually grep -q "b begins" "$TMPDIR/screen"; echo "$1 ends" >&2' >task
    run -0 on_terminal 'muster run -k -j2 --ll bash task ::: a b'
    # Of the terminal's codes, only those that move up matter here.
    same "$(perl -ne '$row -= $1 if /\e\[(\d+)A/; s/\e\[[?\d]*.|\r//g; $rows[$row++] = $_;
                      END { print @rows }' <<<"$output")" 'a ends' 'b ends'
}

@test "--delay with auto grows after failures" {
    local begun
    begun=$(date +%s%N)
    run -9 muster run -j1 --delay 0.02auto false ::: {1..9}
    (($(date +%s%N) - begun >= 500000000)) # 160 ms if it stayed
}

@test "--memsuspend lets only the oldest task run while memory is short" {
    start muster run -j2 --memsuspend 1P 'touch in{}; eventually test -e go' ::: 1 2
    eventually test -e in1 -o -e in2
    eventually has_stopped_process
    touch go
    finish
    ((status == 0))
}

@test "--memsuspend acts on each host" {
    start_sshd
    start muster run -j2 -S a --wd "$PWD" --memsuspend 1P 'touch in{}; until [ -e go ]; do sleep 0.02; done' ::: 1 2
    eventually has_stopped_process
    touch go
    finish
    ((status == 0))
}

@test "--noswap holds back the tasks of a host while that host swaps" {
    require_namespaces
    start_sshd
    touch vmstat
    mkfifo diskstats
    echo "exec unshare -rm sh -c 'for f in vmstat diskstats; do mount --bind $PWD/\$f /proc/\$f; done; exec sh'" \
        >"$hosts/a/login"
    # A sample reads both in turn. While it waits for the second, this raises the counts for the next.
    start perl -MFcntl -e 'for (;; select undef, undef, undef, 0.01) {
        if (sysopen my $pipe, "diskstats", O_WRONLY | O_NONBLOCK) {
            $pages++ unless -e "calm";
            $answered = !system "printf \"pswp%s $pages\n\" in out >vmstat";
        } elsif ($answered) { $answered = system "echo >>samples" } }'
    start muster run -j1 -S a --wd "$PWD" --noswap --halt now,fail=50% \
        'touch in{}; until [ -e go ]; do sleep 0.02; done' ::: 1 2
    eventually has_lines 2 samples
    touch go
    eventually has_lines $(($(wc -l <samples) + 2)) samples
    [[ ! -e in2 ]]
    touch calm
    finish
    [[ $status == 0 && -e in2 ]]
}

@test "each host counts its own sockets" {
    start_sshd
    run -0 muster run -S a --use-sockets-instead-of-threads 'sleep 0.1; echo {%}' ::: 1 2 3
    (($(sort -n <<<"$output" | tail -n 1) <= $(muster run --number-of-sockets)))
}

@test "parset returns 255 when the run cannot start" {
    run -255 --separate-stderr muster run --_parset 'var,a;b' echo ::: 1
    same "$output" 'return 255'
}

@test "--shell-completion offers what is supported" {
    eval "$(muster run --shell-completion bash)"
    run -0 complete -p parallel
    mentions "$output" ' --round-robin '
    [[ $output != *--sql* ]]
}
