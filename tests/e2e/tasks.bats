#!/usr/bin/env bats
# What Muster's own options give a task, and what a person at a terminal sees.

load helper

# at_once COUNT OPTION...: exactly that many tasks run together. Each waits for the rest of its
# wave, so too few never finish, and the log of starts and ends shows too many.
at_once() {
    rm -f starts events
    seq $(($1 * 2)) | muster run -j8 "${@:2}" "echo 1 >>events; echo {} >>starts
        eventually has_lines \$((({#} + $1 - 1) / $1 * $1)) starts && sleep 0.05 && echo -1 >>events"
    same "$(awk '{ now += $1; if (now > most) most = now } END { print most }' events)" "$1"
}

@test "--output shows a file only once it is whole" {
    start muster run --output '{}.txt' \
        'echo begun >{out}; touch ready; eventually test -e gate; echo ended {} >>{out}' ::: 'a b'
    eventually test -e ready
    [[ ! -e 'a b.txt' ]]
    touch gate
    finish
    ((status == 0))
    same "$(<'a b.txt')" begun 'ended a b'
}

@test "--output keeps the old file when the task fails, and leaves no litter" {
    echo old >a.txt
    run -2 muster run --output '{}.txt' 'echo new >{out}; false' ::: a b
    same "$(ls -A)" a.txt
    same "$(<a.txt)" old
}

@test "--output gives each attempt a fresh file" {
    muster run --retries 2 --output '{}.txt' \
        'echo $MUSTER_ATTEMPT >>{out}; test $MUSTER_ATTEMPT = {}' ::: 2
    same "$(<2.txt)" 2
}

@test "--output fails a task that wrote nothing" {
    run -1 muster run --output '{}.txt' ': {out}' ::: a
    [[ ! -e a.txt ]]
}

@test "--cpus, --mem and --need pack tasks into what the machine has" {
    at_once 3 --have cpus=7 --cpus 2
    at_once 2 --have mem=5G --mem 2G
    at_once 1 --have licence=1 --need licence
    at_once 2 --have cpus=8 --cpus 1 --have licence=4 --need licence=2
}

@test "--gpus gives each running task devices of its own" {
    task='echo $CUDA_VISIBLE_DEVICES | tee -a seen; eventually has_lines 2 seen; : {}'
    same "$(muster run -j8 --have gpus=4 --gpus 2 "$task" ::: a b c d | sort -u)" 0,1 2,3
    rm seen
    export CUDA_VISIBLE_DEVICES=5,7
    same "$(muster run -j8 --gpus 1 "$task" ::: a b c d | sort -u)" 5 7
}

@test "a need that can never be met is refused by name" {
    run -255 muster run --have cpus=2 --cpus 3 touch ::: ran
    mentions "$output" cpus
    run -255 muster run --have licence=1 --need licence=2 touch ::: ran
    mentions "$output" licence
    [[ ! -e ran ]]
}

@test "--setup runs once, and tasks inherit its environment" {
    run -0 muster run -k --setup 'echo once >>log; export TOOL="v 2"' 'echo "$TOOL"' ::: a b
    same "$output" 'v 2 a' 'v 2 b'
    same "$(<log)" once
}

@test "no task runs after a failed --setup" {
    run ! muster run --setup false touch ::: ran
    mentions "$output" setup
    [[ ! -e ran ]]
}

@test "a task knows its node, number and attempt" {
    run -0 muster run -k 'echo ${MUSTER_NODE:+named} $MUSTER_SEQ $MUSTER_ATTEMPT' ::: a b
    same "$output" 'named 1 1 a' 'named 2 1 b'
}

@test "a long run on a terminal shows progress, its failures, and a command that reruns them" {
    require script
    touch good
    # The last task lasts until the progress line has appeared.
    export TASK='echo {} >>ran; [ {#} != 3 ] || eventually grep -aq 2/3 "$TMPDIR/screen"; test -e {}'
    run -1 on_terminal 'muster run -j1 "$TASK" ::: good "not yet" .'
    mentions "$output" '2/3.*(eta|left)'
    mentions "$output" 'not yet'
    rerun=$(tr -d '\r' <<<"$output" | grep -aoE 'muster run .*-failed.*')
    touch 'not yet'
    rm ran
    bounded bash -c "$rerun" </dev/null
    same "$(<ran)" 'not yet'
}

@test "off a terminal, progress appears only when asked for" {
    run -1 muster run exit ::: 0 1
    same "$output" ''
    run -0 --separate-stderr muster run -k --bar echo ::: a b
    same "$output" a b
    mentions "$stderr" '100%|2/2'
}

@test "each command has --help with an example" {
    for command in run status; do
        run -0 muster "$command" --help
        mentions "$output" "^ +.*muster $command"
    done
}
